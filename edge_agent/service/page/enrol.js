import { action, banner, call, complain, sentence, show, sign } from "./screen.js";

const REFERENCES = 5;

export function enrol() {
  const form = show("consent");
  form.reset();
  form.onsubmit = action(async () => {
    const customer = form.customer.value.trim();
    const fields = { customer, allow_training: form.training.checked, replace: form.replace.checked, add: form.add.checked };
    const { customers } = await call("GET", "customers", { customer });
    if (customers.length && !fields.replace && !fields.add) {
      throw new Error(`${customer} is already enrolled. Tick “Replace” to enrol them anew, or “Add”.`);
    }
    collect({ ...fields, consent: "ticked on the signing page" }, []);
  });
}

function collect(fields, files) {
  const prompt = `Signature ${files.length + 1} of ${REFERENCES}`;
  const button = files.length + 1 < REFERENCES ? "Next" : "Finish";
  sign({ prompt, button, done: files.length }, async (file) => {
    try {
      await call("POST", "check", {}, { body: file });
    } catch (error) {
      return again(fields, files, error.message);
    }
    const all = [...files, file];
    return all.length < REFERENCES ? collect(fields, all) : finish(fields, all);
  });
}

function again(fields, files, why) {
  collect(fields, files);
  complain(`Please sign again. ${why}`);
}

async function finish(fields, files) {
  const body = new FormData();
  for (const [name, value] of Object.entries(fields)) body.append(name, value);
  files.forEach((file, at) => body.append("files", file, `signature ${at + 1}`));
  try {
    const [warning] = (await call("POST", "enrol", {}, { body })).warnings;
    if (warning) banner("review", "Enrolled, but weak", sentence(warning), enrol);
    else banner("accept", "Enrolled", `${fields.customer} can now pay by signing.`, enrol);
  } catch (error) {
    if (!error.again) throw error;
    const kept = files.filter((_, at) => !error.again.includes(at));
    again(fields, kept, "One of them is a copy, or is unlike the others.");
  }
}
