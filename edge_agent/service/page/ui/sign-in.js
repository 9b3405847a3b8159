// Asks for a PIN or a token over the current screen, so that nothing on it is lost.

import { failedWith, send } from "../till/http.js";
import { session, suffices } from "../till/session.js";
import { box, el } from "./dom.js";
import { dialog } from "./screen.js";
import { button, field, hint, required, submit, textInput } from "./widgets.js";
import { say } from "./words.js";

/** @typedef {import("../till/session.js").Role} Role */

/** @param {Role} role */
const titleFor = (role) => say(role === "manager" ? "signin.manager" : "signin.reviewer");

/** Someone who has the role, asking for them if need be. @param {Role} role */
export async function demand(role) {
  for (;;) {
    const holder = session.holder(role);
    if (holder) return holder;
    const names = await namesFor(role);
    await (names.length ? askPin(role, names) : askToken(role));
  }
}

/** @param {Role} role */
async function namesFor(role) {
  const { device } = session;
  if (!device || !suffices(role, "reviewer")) return [];
  try {
    /** @type {{staff: {name: string, role: Role}[]}} */
    const { staff } = await send(device.token, "GET staff");
    return staff.filter((member) => suffices(member.role, role)).map(({ name }) => name);
  } catch (error) {
    if (!failedWith(error, "bad_token")) throw error;
    session.forget(device);
    return [];
  }
}

/** A field for a token, and what to do on Enter. @param {Role} [role] */
export function tokenField(role) {
  const input = textInput({ type: "password", autofocus: true });
  async function present() {
    try {
      await session.present(required(input, "no_token"), role);
    } finally {
      input.select();
    }
  }
  return { field: field("token", input), present };
}

/** @param {Role} role */
function askToken(role) {
  const token = tokenField(role);
  return dialog((done, cancel) => ({
    title: session.device ? titleFor(role) : say("unlock.title"),
    body: [hint(say(session.device ? "signin.token" : "unlock.revoked")), token.field],
    actions: [cancel, submit(session.device ? "signin" : "unlock")],
    onSubmit: () => token.present().then(done),
  }));
}

/** @type {(role: Role, names: string[]) => Promise<void>} */
function askPin(role, names) {
  const name = el("select", {}, ...names.map((value) => el("option", { value }, value)));
  // The keypad is beside it, so the system's keyboard would only be in the way.
  const pin = textInput({ type: "password", inputMode: "none", maxLength: 12, autofocus: true });
  name.onchange = () => pin.focus();
  async function signIn() {
    const typed = required(pin, "no_pin");
    pin.value = "";
    await session.signIn(name.value, typed);
  }
  return dialog((done, cancel) => ({
    title: titleFor(role),
    body: [box("sign-in", box("body", field("name", name), field("pin", pin)), keypad(pin))],
    actions: [
      button("signin.use_token", () => askToken(role).then(done), "quiet first"),
      cancel,
      submit("signin"),
    ],
    onSubmit: () => signIn().then(done),
  }));
}

/** @param {HTMLInputElement} pin */
function keypad(pin) {
  /** @type {(label: string, edit: (typed: string) => string) => HTMLElement} */
  function key(label, edit) {
    function onclick() {
      pin.value = edit(pin.value).slice(0, pin.maxLength);
    }
    // With the focus left in the field, Enter signs in rather than typing a digit again.
    return el("button", { type: "button", onclick, onmousedown: () => false }, label);
  }
  /** @param {string} digit */
  const digitKey = (digit) => key(digit, (typed) => typed + digit);
  const back = key("⌫", (typed) => typed.slice(0, -1));
  back.ariaLabel = say("pin.delete");
  return box("keypad", ...[..."123456789"].map(digitKey), el("span"), digitKey("0"), back);
}
