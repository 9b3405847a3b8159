import { $, action, banner, call, picture, sentence, show, sign } from "./screen.js";

const WORDS = {
  accept: ["Accepted", "The signature matches."],
  review: ["Please check", "A member of staff must compare it with the one on file."],
  reject: ["Not accepted", "The signature was refused."],
};

export function verify(role) {
  const next = () => verify(role);
  $("#sign").customer.value = "";
  sign({ button: "Check", askCustomer: true }, async (body, key) => {
    const customer = $("#sign").customer.value.trim();
    const verdict = await call("POST", "verify", { customer }, { body, headers: { "Idempotency-Key": key } });
    const look = () => (role === "manager" ? review(verdict, sessionStorage.token, next) : askManager(verdict, next));
    banner(verdict.decision, ...WORDS[verdict.decision], next, verdict.decision === "review" && look);
  });
}

// The manager's token serves this one review, and is not kept.
function askManager(verdict, next) {
  const form = show("manager");
  form.onsubmit = action(() => {
    const token = form.token.value.trim();
    form.reset();
    return review(verdict, token, next);
  });
}

async function review({ customer, id }, token, next) {
  const seen = await call("GET", "review", { customer, verdict: id }, { token });
  show("review");
  $("#review .hint").textContent = `${sentence(seen.reasons[0])} Red marks where they differ most.`;
  $("#query").src = picture(seen.query);
  $("#reference").src = picture(seen.reference);
  for (const genuine of [true, false]) {
    $(genuine ? "#genuine" : "#forged").onclick = action(async () => {
      await call("POST", "feedback", { customer, verdict: id, genuine }, { token });
      banner(genuine ? "accept" : "reject", genuine ? "Confirmed" : "Refused", "Your answer is recorded.", next);
    });
  }
}
