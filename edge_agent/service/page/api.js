// The till's routes, with their types. A call that lacks the rights asks for them, and goes on.

import { failedWith, send } from "./till/http.js";
import { session } from "./till/session.js";
import { demand } from "./ui/sign-in.js";

/**
 * @typedef {"accept" | "review" | "reject"} Decision
 * @typedef {"pen" | "image"} Modality
 * @typedef {{body: Blob, key: string}} Capture
 * @typedef {{id: number, customer: string, decision: Decision}} Verdict
 * @typedef {{modality: Modality, svg: string}} Preview
 *
 * @typedef {object} Review
 * @property {string} customer
 * @property {number} verdict
 * @property {number | null} [time]
 * @property {string | null} [transaction]
 * @property {string | null} [amount]
 * @property {State | null} [payment]
 *
 * @typedef {object} Enrolment
 * @property {string} customer
 * @property {number} enrolled_at
 * @property {string} consent
 * @property {string[]} warning_codes
 * @property {boolean} in_conflict
 * @property {boolean} held
 *
 * @typedef {{time: number | null, decision: Decision, genuine: boolean | null}} Outcome
 * @typedef {object} Customer
 * @property {string} customer
 * @property {Enrolment[]} enrolments
 * @property {boolean} held
 * @property {boolean} allow_training
 * @property {(Outcome & {verdict: number, transaction: string | null})[]} history
 * @property {(Outcome & {transaction: string})[]} receipts
 *
 * @typedef {{code: string, till: string, enrolled_at: number, references: string[]}} Side
 * @typedef {{genuine: number, forged: number}} Counts
 *
 * @typedef {object} Progress
 * @property {string} writer
 * @property {Modality} modality
 * @property {boolean} can_be_imitated
 * @property {number} sign_now
 * @property {number} sign_later
 * @property {number} imitations
 * @typedef {{writers: Progress[], advised: number}} Drilling
 *
 * @typedef {"waiting" | "review" | "accepted" | "refused" | "declined" | "cancelled" | "expired"} State
 * @typedef {object} Payment
 * @property {string} ticket
 * @property {string} customer
 * @property {string} amount
 * @property {State} state
 * @property {number} tries_left
 * @property {number | null} verdict
 */

const POLL_SECONDS = 20;
const ENROL_SECONDS = 30;

/**
 * @param {import("./till/session.js").Role} role
 * @returns {(route: string, request?: import("./till/http.js").Request) => ReturnType<typeof send>}
 */
const as = (role) => async (route, request) => {
  for (;;) {
    const holder = await demand(role);
    try {
      return await send(holder.token, route, request);
    } catch (error) {
      if (!failedWith(error, "bad_token", "signed_out")) throw error;
      session.forget(holder);
    }
  }
};
const asScreen = as("screen");
const asCheckout = as("checkout");
const asReviewer = as("reviewer");
const asManager = as("manager");

/** @type {(customer: string) => Promise<{enrolled: boolean, modalities: Modality[]}>} */
export const enrolled = (customer) => asCheckout("GET enrolled", { query: { customer } });

/** @type {(body: Blob) => Promise<Preview>} */
export const preview = (body) => asCheckout("POST preview", { body });

/** @type {(customer: string, capture: Capture) => Promise<Verdict>} */
export const verify = (customer, capture) =>
  asCheckout("POST verify", { query: { customer }, ...capture });

/** @type {() => Promise<{reviews: Review[], more: boolean}>} */
export const reviews = () => asReviewer("GET reviews");

/** @type {(review: Review) => Promise<{query: string, reference: string, reason_codes: string[]}>} */
export const comparison = ({ customer, verdict }) =>
  asReviewer("GET review", { query: { customer, verdict } });

/** @type {(review: Review, genuine: boolean) => Promise<unknown>} */
export const answer = ({ customer, verdict }, genuine) =>
  asReviewer("POST reviews/answer", { query: { customer, verdict, genuine } });

/** @type {(body: FormData, key: string) => Promise<Enrolment>} */
export const enrol = (body, key) => asManager("POST enrol", { body, key, patience: ENROL_SECONDS });

/** @type {(query: {search?: string, held?: boolean}) => Promise<{customers: Enrolment[], more: boolean}>} */
export const customers = (query) => asManager("GET customers", { query });

/** @type {(customer: string) => Promise<Customer>} */
export const customer = (customer) => asManager("GET customer", { query: { customer } });

/** @type {(customer: string) => Promise<string[]>} */
export const references = (customer) => asManager("GET references", { query: { customer } });

/** @type {(customer: string, allowed: boolean) => Promise<unknown>} */
export const allowTraining = (customer, allow_training) =>
  asManager("POST consent", { query: { customer, allow_training } });

/** @type {(customer: string, held: boolean) => Promise<unknown>} */
export const hold = (customer, held) => asManager("POST hold", { query: { customer, held } });

/** @type {(customer: string) => Promise<unknown>} */
export const erase = (customer) => asManager("POST erase", { query: { customer } });

/** @type {(customer: string, transaction: string) => Promise<Blob>} */
export const evidence = (customer, transaction) =>
  asManager("GET evidence", { query: { customer, transaction } });

/** @type {(customer: string, which: {verdict: number} | {transaction: string}) => Promise<unknown>} */
export const reportFraud = (customer, which) =>
  asManager("POST feedback", { query: { customer, ...which, genuine: false } });

/** @type {() => Promise<{customers: string[]}>} */
export const conflicts = () => asManager("GET conflicts");

/** @type {(customer: string) => Promise<{sides: Side[]}>} */
export const conflict = (customer) => asManager("GET conflict", { query: { customer } });

/** @type {(customer: string, side: string) => Promise<unknown>} */
export const choose = (customer, side) =>
  asManager("POST conflict/choose", { query: { customer, side } });

/** @type {() => Promise<{modality: Modality | null, volunteers: (Counts & {writer: string})[]}>} */
export const volunteers = () => asManager("GET volunteers/counts");

/** @type {(writer: string) => Promise<string>} */
export const example = (writer) => asManager("GET volunteers", { query: { writer } });

/** @type {(writer: string, forged: boolean, body: Blob) => Promise<Counts & {capture: string}>} */
export const keep = (writer, forged, body) =>
  asManager("POST volunteers", { query: { writer, forged }, body });

/** @type {(writer: string, capture: string) => Promise<Counts>} */
export const undo = (writer, capture) =>
  asManager("POST volunteers/undo", { query: { writer, capture } });

/** @type {() => Promise<Drilling>} */
export const drills = () => asManager("GET drills");

/** @type {(writer: string, modality: Modality) => Promise<Progress>} */
export const joinDrills = (writer, modality) =>
  asManager("POST drills/join", { query: { writer, modality } });

/** @type {(whose: Progress, by: string | undefined, body: Blob) => Promise<Progress & {capture: number}>} */
export const drill = ({ writer, modality }, by, body) =>
  asManager("POST drills", { query: { writer, modality, by }, body });

/** @type {(whose: Progress) => Promise<string>} */
export const drillExample = ({ writer, modality }) =>
  asManager("GET drills/example", { query: { writer, modality } });

/** @type {(whose: Progress, capture: number) => Promise<Progress>} */
export const undoDrill = ({ writer, modality }, capture) =>
  asManager("POST drills/undo", { query: { writer, modality, capture } });

/** @type {(writer: string) => Promise<unknown>} */
export const withdrawFromDrills = (writer) =>
  asManager("POST drills/withdraw", { query: { writer } });

/** @type {(seen?: string) => Promise<{version: string, payment: Payment | null}>} */
export const nextPayment = (seen) =>
  asScreen("GET screen", { query: { seen, wait: POLL_SECONDS }, patience: POLL_SECONDS + 10 });

/** @type {(ticket: string, body: Blob) => Promise<Payment>} */
export const signPayment = (ticket, body) =>
  asScreen("POST screen/sign", { query: { ticket }, body });

/** @type {(ticket: string) => Promise<Payment>} */
export const declinePayment = (ticket) => asScreen("POST screen/decline", { query: { ticket } });
