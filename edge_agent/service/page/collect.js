import { action, call, show, sign } from "./screen.js";

export function collect() {
  const form = show("volunteer");
  form.reset();
  form.onsubmit = action(async ({ submitter }) => {
    const writer = form.writer.value;
    const forged = submitter.name === "imitate";
    const example = forged ? await call("GET", "volunteers", { writer }) : null;
    const task = forged ? `Imitate ${writer}` : `Sign as ${writer}`;
    const ask = (prompt) =>
      sign({ prompt, button: "Keep", example }, async (body) => {
        const counts = await call("POST", "volunteers", { writer, forged }, { body });
        ask(`${task}: ${forged ? counts.forged : counts.genuine} kept`);
      });
    ask(task);
  });
}
