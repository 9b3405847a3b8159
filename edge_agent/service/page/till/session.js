// Who is at the page: the device, by its token, and for a short while a member of staff.

import { Failure, failedWith, send } from "./http.js";

/**
 * @typedef {"screen" | "checkout" | "reviewer" | "manager"} Role
 * @typedef {{token: string, role: Role, name: string}} Holder
 * @typedef {Holder & {collecting: boolean, open_reviews: number}} Device
 */

const LADDER = ["checkout", "reviewer", "manager"];
// Two windows of one browser, such as /?cashier and /?customer, keep a token each.
const STORED = `tillsign-token${location.search}`;
const IDLE_MS = 120_000;

/** @type {(has: Role, needs: Role) => boolean} */
export const suffices = (has, needs) =>
  needs === "screen" ? has === needs : LADDER.indexOf(has) >= LADDER.indexOf(needs);

/** Fires `change` for anything new, and `signout` when only the device's rights remain. */
class Session extends EventTarget {
  /** @type {Device | null} */
  device = null;
  /** Never stored, so it ends with the page. @type {Holder | null} */
  staff = null;
  #idle = 0;

  constructor() {
    super();
    for (const type of ["pointerdown", "keydown"]) addEventListener(type, () => this.#stir(), true);
  }

  get storedToken() {
    return sessionStorage.getItem(STORED) ?? localStorage.getItem(STORED);
  }

  /** Whose token to use. @param {Role} role */
  holder(role) {
    return [this.device, this.staff].find((holder) => holder && suffices(holder.role, role));
  }

  /**
   * Takes a token: as the device's if it has none, or else as a member of staff's.
   * @param {string} token
   * @param {Role} [role] What it must suffice for.
   */
  async present(token, role) {
    const holder = { ...(await send(token, "GET session")), token };
    if (role && !suffices(holder.role, role)) throw new Failure("needs_role");
    if (this.device) return this.#admit(holder);
    this.device = holder;
    sessionStorage.setItem(STORED, token);
    // A till comes back by itself after a restart, but never with the rights of staff.
    if (!suffices(holder.role, "reviewer")) localStorage.setItem(STORED, token);
    this.#announce("change");
  }

  /** @type {(name: string, pin: string) => Promise<void>} */
  async signIn(name, pin) {
    this.#admit(
      await send(this.device?.token ?? "", "POST staff/sign-in", { json: { name, pin } }),
    );
  }

  /** It fires even if the sign-in has lapsed already, so that its screens still close. */
  signOut() {
    this.#dismiss();
    this.#announce("change");
    this.#announce("signout");
  }

  /** Drops a token that the till has refused, or the device's to lock it. @param {Holder} holder */
  forget(holder) {
    if (holder === this.staff) this.staff = null;
    if (holder === this.device) this.device = null;
    for (const storage of [sessionStorage, localStorage]) {
      if (storage.getItem(STORED) === holder.token) storage.removeItem(STORED);
    }
    this.#announce("change");
  }

  /** Renews the count of open reviews. Nobody asked for it, so a failure is not told. */
  async refresh() {
    const { device } = this;
    if (!device) return;
    try {
      const { open_reviews } = await send(device.token, "GET session");
      if (open_reviews === device.open_reviews) return;
      device.open_reviews = open_reviews;
      this.#announce("change");
    } catch (error) {
      if (failedWith(error, "bad_token")) this.forget(device);
    }
  }

  /** @param {Holder} staff */
  #admit(staff) {
    this.#dismiss();
    this.staff = staff;
    this.#stir();
    this.#announce("change");
  }

  /** If the till does not hear of it, the sign-in lapses there by itself. */
  #dismiss() {
    if (this.staff) send(this.staff.token, "POST staff/sign-out").catch(() => {});
    this.staff = null;
  }

  #stir() {
    clearTimeout(this.#idle);
    this.#idle = setTimeout(() => this.signOut(), IDLE_MS);
  }

  /** @param {"change" | "signout"} type */
  #announce(type) {
    this.dispatchEvent(new Event(type));
  }
}

export const session = new Session();
