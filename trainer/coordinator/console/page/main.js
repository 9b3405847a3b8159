// Signing in, the header, and keeping the screen current.

import { call, SignedOut, token } from "./api.js";
import { box, el, fill, landmark } from "./dom.js";
import { erasures } from "./erasures.js";
import { moment, sentence, total, verdicts } from "./figures.js";
import { overview } from "./overview.js";
import { policy } from "./policy.js";
import { releases } from "./releases.js";
import { clearSearch, tills } from "./tills.js";
import { badge, button, field, note, select } from "./widgets.js";

const REFRESH_MS = 10_000;
const SCREENS = new Map(Object.entries({ overview, tills, releases, policy, erasures }));
const PERIODS = ["7", "30", "90"].map((days) => [days, `${days} days`]);

const [header, main] = [landmark("header"), landmark("main")];
const [notice, screen] = [el("p", { role: "status" }), box("screen")];
const chosen = { days: "7", modality: "" };
/** @type {Fleet | undefined} */
let fleet;
let latest = 0;

/** @type {(tone: Tone, text: string) => void} */
function say(tone, text) {
  Object.assign(notice, { className: `notice ${tone}`, textContent: text });
}

async function refresh(byItself = false) {
  if (!token.get()) return;
  const turn = ++latest;
  try {
    const got = await call(`fleet?days=${chosen.days}`);
    if (turn !== latest) return;
    fleet = got;
    if (notice.classList.contains("bad")) say("good", "");
    // Drawing anew would close a menu, or drop the text that is being copied.
    if (!(byItself && (document.querySelector("select:focus") || getSelection()?.toString())))
      draw();
  } catch (error) {
    if (turn !== latest) return;
    const why = sentence(/** @type {Error} */ (error).message);
    if (error instanceof SignedOut || !fleet) signIn(why);
    else say("bad", `${why} These figures are from ${moment(fleet.at)} UTC.`);
  }
}

/** @type {Shown["act"]} */
async function act(path, body) {
  say("good", (await call(path, body)).detail);
  await refresh();
}

/** @param {Partial<typeof chosen>} change */
function choose(change) {
  Object.assign(chosen, change);
  refresh();
}

function draw() {
  if (!fleet) return;
  const controls = () => [...document.querySelectorAll("a, button, input, select, .scroll")];
  const [before, focused] = [controls(), document.activeElement];
  const [name, detail] = location.hash.slice(1).split("/");
  const current = SCREENS.has(name) ? name : "overview";
  const used = fleet.models.filter((it) => it.release || verdicts(total(it.days)));
  const model = used.find((it) => it.modality === chosen.modality) ?? used[0] ?? fleet.models[0];
  const title = (/** @type {string} */ key) => sentence(key).slice(0, -1);
  const links = [...SCREENS.keys()].map((key) =>
    el("a", { href: `#${key}`, ariaCurrent: key === current ? "page" : null }, title(key)),
  );
  const models = used.map((it) => [it.modality, `${title(it.modality)} model`]);
  const tools = box(
    "tools",
    fleet.connected ? note(`As of ${moment(fleet.at).slice(11)} UTC`) : badge("bad", "no broker"),
    used.length > 1 && select("Model", models, model.modality, (modality) => choose({ modality })),
    select("Period", PERIODS, chosen.days, (days) => choose({ days })),
    button("Sign out", () => signIn("")),
  );
  const brand = el(
    "h1",
    { title: `Version ${fleet.version}` },
    "tillsign",
    el("span", {}, fleet.fleet),
  );
  fill(header, brand, el("nav", {}, ...links), tools);
  const scrolled = [...screen.querySelectorAll(".scroll")].map((it) => [
    it.scrollLeft,
    it.scrollTop,
  ]);
  const shown = { fleet, model, days: model.days.length, act };
  const cut =
    !fleet.connected &&
    el("p", { className: "notice bad" }, `The tills cannot be heard: ${fleet.doing}.`);
  fill(screen, cut, ...(SCREENS.get(current) ?? overview)(shown, detail));
  if (!screen.isConnected) fill(main, notice, screen);
  const twin = controls()[before.indexOf(/** @type {Element} */ (focused))];
  if (twin instanceof HTMLElement && twin.textContent === focused?.textContent) {
    twin.focus({ preventScroll: true });
    if (twin instanceof HTMLInputElement && twin.type === "search") {
      twin.setSelectionRange(twin.value.length, twin.value.length);
    }
  }
  for (const [at, it] of screen.querySelectorAll(".scroll").entries()) {
    it.scrollTo(scrolled[at]?.[0] ?? 0, scrolled[at]?.[1] ?? 0);
  }
}

/** @param {string} why */
function signIn(why) {
  latest++;
  fleet = undefined;
  token.set("");
  say("good", "");
  document.querySelector("dialog")?.close();
  const input = el("input", { type: "password", required: true, autocomplete: "current-password" });
  const form = el(
    "form",
    { className: "sign-in" },
    el("h2", {}, "Sign in to the console"),
    note("At the hub, ", el("code", {}, "tillsign-trainer console"), " prints the token."),
    field("Token", input),
    el("p", { className: "failure", role: "alert" }, why),
    el("button", { className: "primary" }, "Sign in"),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    token.set(input.value.trim());
    refresh();
  };
  fill(header, el("h1", {}, "tillsign"));
  fill(main, form);
  input.focus();
}

addEventListener("hashchange", ({ oldURL }) => {
  if (!oldURL.includes("#tills")) clearSearch();
  if (!notice.classList.contains("bad")) say("good", "");
  fill(screen);
  draw();
});
setInterval(() => document.hidden || refresh(true), REFRESH_MS);
if (token.get()) refresh();
else signIn("");
