// A web checkout that takes its pad from the till, and asks the till for the verdict.

/** @typedef {import("../../edge_agent/service/page/pad.js").Pad} Pad */

const TILL = "http://127.0.0.1:8470";
const PATIENCE_MS = 10_000;
/** @type {Record<string, string>} */
const OUTCOMES = {
  accept: "Accepted.",
  review: "Staff must compare it, under Reviews on the till’s page.",
  reject: "Not accepted.",
};

const form = document.forms[0];
const pad = /** @type {Pad} */ (form.querySelector("tillsign-pad"));
const output = /** @type {HTMLOutputElement} */ (form.querySelector("output"));

async function pay() {
  pad.disabled = true; // so that a retry is the same request, and gets the first verdict
  const query = new URLSearchParams({ customer: form.customer.value });
  const response = await fetch(`${TILL}/v1/verify?${query}`, {
    method: "POST",
    headers: { Authorization: `Bearer ${form.token.value}`, "Idempotency-Key": pad.key },
    body: pad.capture,
    signal: AbortSignal.timeout(PATIENCE_MS),
  });
  if (response.status >= 500) throw new Error("the till failed");
  const answer = await response.json();
  clear();
  return response.ok ? OUTCOMES[answer.decision] : `Not checked: ${answer.error}.`;
}

function clear() {
  pad.clear();
  pad.disabled = false;
}

let paying = false;

form.onsubmit = async (event) => {
  event.preventDefault();
  if (paying || pad.empty) return;
  paying = true;
  output.value = "Checking…";
  output.value = await pay().catch(() => "The till did not answer. Press Pay again.");
  paying = false;
};
form.onreset = (event) => {
  event.preventDefault();
  clear();
};
pad.addEventListener("restart", () => {
  output.value = "The screen was turned. Please sign again.";
});

await import(`${TILL}/pad.js`).catch(() => {
  output.value = "The till does not answer, or does not allow this origin.";
});
