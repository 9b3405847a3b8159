// What every flow uses: one view at a time, the pad, the banner, and the service.
import { Pad } from "./pad.js";

export const $ = (selector) => document.querySelector(selector);
export const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;
export const picture = (svg) => `data:image/svg+xml,${encodeURIComponent(svg)}`;
const pad = new Pad($("canvas"));

export function show(id) {
  for (const view of document.querySelectorAll("main > form, main > section")) view.hidden = view.id !== id;
  for (const image of document.querySelectorAll(`main > :not(#${id}) img`)) image.removeAttribute("src");
  complain("");
  return $(`#${id}`);
}

export function complain(text) {
  Object.assign($("#problem"), { textContent: text, hidden: !text });
}
addEventListener("pointerdown", () => complain(""));

// Wraps an event handler: no second press while it runs, and a failure is shown.
export const action = (handler) => async (event) => {
  event?.preventDefault();
  const buttons = [...document.querySelectorAll("button")];
  for (const button of buttons) button.disabled = true;
  try {
    await handler(event);
  } catch (error) {
    complain(error.message);
  } finally {
    for (const button of buttons) button.disabled = false;
  }
};

export async function call(method, path, query, { body, token = sessionStorage.token, headers } = {}) {
  let response;
  try {
    headers = { ...headers, Authorization: `Bearer ${token}` };
    response = await fetch(`v1/${path}?${new URLSearchParams(query)}`, { method, body, headers });
  } catch {
    throw new Error("The till does not answer. Try again.");
  }
  const answer = await response.json().catch(() => null);
  if (response.ok) return answer;
  const cause = response.status === 401 ? "that token is not valid" : (answer?.error ?? "the till failed");
  throw Object.assign(new Error(sentence(cause.replace(/^the capture: /, ""))), { again: answer?.again });
}

// Shows the pad. `use` gets each signature or uploaded file, and an id that a retry repeats.
export function sign({ prompt = "", button, done = null, example = null, askCustomer = false }, use) {
  const form = show("sign");
  pad.clear();
  $("#who").hidden = form.customer.disabled = !askCustomer;
  $("#prompt").textContent = prompt;
  $("#send").textContent = button;
  Object.assign($("progress"), { hidden: done === null, value: done ?? 0 });
  $("#example").hidden = !example;
  if (example) $("#example").src = picture(example);
  $("#clear").onclick = () => pad.clear();
  $("#upload").onclick = () => form.reportValidity() && $("#file").click();
  const visit = crypto.randomUUID();
  $("#file").onchange = action(({ target }) => {
    const [file] = target.files;
    target.value = "";
    return file && use(file, `${visit}-${file.size}-${file.lastModified}`);
  });
  form.onsubmit = action(() => {
    if (!pad.strokes.length) throw new Error("Please sign first.");
    return use(new Blob([JSON.stringify(pad.strokes)]), `${visit}-${pad.strokes.at(-1).points[0].time}`);
  });
}

export function banner(style, title, text, next, look = null) {
  show("result");
  $(".banner").className = `banner ${style}`;
  $(".banner h1").textContent = title;
  $(".banner p").textContent = text;
  $("#next").onclick = action(next);
  $("#next").classList.toggle("primary", !look);
  Object.assign($("#look"), { hidden: !look, onclick: action(look), className: "primary" });
}
