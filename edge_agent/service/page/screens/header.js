// The bar at the top: the tabs, who is signed in, and the lock.

import { session } from "../till/session.js";
import { el, fill, landmark } from "../ui/dom.js";
import { confirm } from "../ui/screen.js";
import { demand } from "../ui/sign-in.js";
import { button, tab } from "../ui/widgets.js";
import { say } from "../ui/words.js";
import { customers } from "./customers.js";
import { drills } from "./drills.js";
import { enrol } from "./enrol.js";
import { pay } from "./pay.js";
import { reviews } from "./reviews.js";
import { volunteers } from "./volunteers.js";

/**
 * @typedef {object} Tab
 * @property {import("../ui/words.js").Word} word
 * @property {import("../till/session.js").Role} role
 * @property {() => unknown} open
 */

const REFRESH_MS = 10_000;

/** @type {Tab[]} */
const TABS = [
  { word: "tab.pay", role: "checkout", open: pay },
  { word: "tab.reviews", role: "reviewer", open: reviews },
  { word: "tab.customers", role: "manager", open: customers },
  { word: "tab.enrol", role: "manager", open: enrol },
  { word: "tab.drills", role: "manager", open: drills },
  { word: "tab.volunteers", role: "manager", open: volunteers },
];
const [HOME] = TABS;

/** None while locked, and on a customer's screen. @type {Tab | undefined} */
let current;

export function showHeader() {
  session.addEventListener("change", render);
  render();
}

export function staffScreens() {
  setInterval(() => session.refresh(), REFRESH_MS);
  session.addEventListener("signout", () => {
    if (current && current !== HOME && !session.holder(current.role)) goHome();
  });
  goHome();
}

function goHome() {
  pay();
  mark(HOME);
}

/** @param {Tab} chosen */
async function open(chosen) {
  await demand(chosen.role);
  await chosen.open();
  mark(chosen);
}

/** @param {Tab} chosen */
function mark(chosen) {
  current = chosen;
  render();
}

function render() {
  const { device, staff } = session;
  const tabs = TABS.filter((each) => each.open !== volunteers || device?.collecting);
  const signOut = button("signout", () => session.signOut());
  if (staff) signOut.textContent = say("signout", { name: staff.name });
  fill(
    landmark("header"),
    el("strong", {}, say("title")),
    current && el("nav", { ariaLabel: say("tabs") }, ...tabs.map(tabButton)),
    staff && signOut,
    device && button("lock", lock),
  );
}

/** @param {Tab} each */
function tabButton(each) {
  const element = tab(each.word, each === current, () => open(each));
  const count = each.open === reviews && session.device?.open_reviews;
  if (count) element.append(" ", el("span", { className: "chip doubt" }, String(count)));
  return element;
}

async function lock() {
  const { device } = session;
  try {
    if (device?.role === "screen") await demand("reviewer"); // a customer could reach the button
    await confirm(say("lock.title"), say("lock.text"), "lock");
  } finally {
    if (device?.role === "screen") session.signOut();
  }
  if (device) session.forget(device);
  location.reload();
}
