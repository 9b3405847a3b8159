// <tillsign-pad>: a signature pad for a pen, a finger or a mouse. It imports nothing, so that a
// checkout on another origin can load it alone.

/**
 * @typedef {{x: number, y: number, time: number, pressure?: number}} Point
 * @typedef {object} Contact What one pointer did, from landing to lifting. It may not be writing.
 * @property {string} type The pointer's type.
 * @property {Point[]} points In CSS pixels, and milliseconds.
 * @property {DOMRect} box Where the pad was at the landing.
 * @property {number} until When it lifted, or Infinity.
 * @property {number} size The widest that it has been on the glass.
 * @property {number} reach The farthest that it has been from where it landed.
 * @property {number} travel How far it has moved, jitter apart.
 * @property {Point} mark Where `travel` was last counted.
 */

const JITTER = 4;
const RESTING_REACH = 20;
const RESTING_MS = 350;
const SMALLEST_FINGER = 16;
const PALM_TO_FINGER = 2.5;
const NEW_WIDTH = 0.1; // a share of the old one

/** @type {(a: Point, b: Point) => number} */
const distance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);

/** @type {(event: PointerEvent) => number} */
const sizeOf = (event) => Math.max(event.width, event.height);

/** @type {(event: PointerEvent, box: DOMRect) => Point} */
function pointOf(event, box) {
  const point = { x: event.clientX - box.left, y: event.clientY - box.top, time: event.timeStamp };
  // For a finger or a mouse, the browser makes a pressure up.
  return event.pointerType === "pen" ? { ...point, pressure: event.pressure } : point;
}

/** @type {(contact: Contact, event: PointerEvent) => void} */
function extend(contact, event) {
  const point = pointOf(event, contact.box);
  const step = distance(contact.mark, point);
  contact.points.push(point);
  contact.size = Math.max(contact.size, sizeOf(event));
  contact.reach = Math.max(contact.reach, distance(contact.points[0], point));
  if (step >= JITTER) Object.assign(contact, { travel: contact.travel + step, mark: point });
}

/**
 * The contacts that are writing. It is decided afresh as they grow, since a palm lands just as a
 * finger does.
 * @param {Contact[]} contacts
 */
function writing(contacts) {
  const pens = contacts.filter(({ type }) => type === "pen");
  if (pens.length) return pens;
  const moving = oneAtATime(contacts.filter((contact) => !rests(contact)));
  const [longest] = [...moving].sort((a, b) => b.travel - a.travel);
  return moving.filter(
    ({ size }) => size <= PALM_TO_FINGER * Math.max(longest.size, SMALLEST_FINGER),
  );
}

/** The dot of an i stays in place too, but briefly. @param {Contact} contact */
function rests({ type, reach, points, until }) {
  return type === "touch" && reach < RESTING_REACH && until - points[0].time > RESTING_MS;
}

/**
 * One finger writes at a time: of the sets of contacts that never overlap, take the one that
 * travels farthest.
 * @param {Contact[]} contacts
 */
function oneAtATime(contacts) {
  const best = [{ until: -Infinity, travel: 0, kept: /** @type {Contact[]} */ ([]) }];
  for (const contact of [...contacts].sort((a, b) => a.until - b.until)) {
    const before = best.filter(({ until }) => until <= contact.points[0].time).pop() ?? best[0];
    const travel = before.travel + contact.travel + 1;
    if (travel > best[best.length - 1].travel) {
      best.push({ until: contact.until, travel, kept: [...before.kept, contact] });
    }
  }
  return best[best.length - 1].kept;
}

const sheet = new CSSStyleSheet();
sheet.replaceSync(`
  :host { display: block; position: relative; min-height: 8em; height: 16em; overflow: hidden;
    border: 1px solid #76839a; border-radius: 0.75em; background: #fff; color: #16306b;
    user-select: none; -webkit-user-select: none; -webkit-touch-callout: none }
  :host([hidden]) { display: none }
  :host([disabled]) { background: #f2f4f8 }
  canvas { position: absolute; inset: 0; width: 100%; height: 100%; touch-action: none;
    cursor: crosshair }
  :host([disabled]) canvas { cursor: not-allowed }
  span { position: absolute; inset: auto 6% 0.9em; padding-top: 0.3em; color: #4d586e;
    border-top: 1px solid #cfd6e2; overflow: hidden; text-overflow: ellipsis; white-space: nowrap }
`);

/**
 * Fires `change` when the ink has changed, and `restart` when it has cleared itself because the
 * screen was turned.
 */
export class Pad extends HTMLElement {
  static observedAttributes = ["label", "disabled"];

  #canvas = document.createElement("canvas");
  #label = document.createElement("span");
  /** @type {Contact[]} */
  #contacts = [];
  /** The contacts that are down, by pointer. @type {Map<number, Contact>} */
  #down = new Map();
  /** The pad's width when the signature was begun. */
  #width = 0;
  #nonce = "";
  #announced = "";
  #frame = 0;

  constructor() {
    super();
    const root = this.attachShadow({ mode: "open" });
    root.adoptedStyleSheets = [sheet];
    root.append(this.#label, this.#canvas);
    this.#label.part.add("label");
    this.#label.ariaHidden = "true";
    this.#canvas.role = "img";
    this.#canvas.onpointerdown = (event) => this.#land(event);
    this.#canvas.onpointermove = (event) => this.#move(event);
    this.#canvas.onpointerup = (event) => this.#lift(event);
    this.#canvas.onpointercancel = (event) => this.#cancel(event);
    this.#canvas.oncontextmenu = (event) => event.preventDefault();
    new ResizeObserver(() => this.#resized()).observe(this.#canvas);
    this.#showLabel();
    this.clear();
  }

  connectedCallback() {
    screen.orientation.addEventListener("change", this.#restart);
  }

  disconnectedCallback() {
    screen.orientation.removeEventListener("change", this.#restart);
  }

  attributeChangedCallback() {
    this.#showLabel();
    if (!this.disabled) return;
    this.#contacts = writing(this.#contacts);
    for (const contact of this.#down.values()) contact.until = contact.mark.time;
    this.#down.clear();
  }

  /** While it is disabled, nothing but `clear()` changes the signature or its key. */
  get disabled() {
    return this.hasAttribute("disabled");
  }

  set disabled(value) {
    this.toggleAttribute("disabled", value);
  }

  get empty() {
    return !writing(this.#contacts).length;
  }

  /** The signature, as the library signature_pad lays it out. */
  get strokes() {
    return writing(this.#contacts).map(({ points }) => ({ points: [...points] }));
  }

  /** The body of a request to the till. */
  get capture() {
    return new Blob([JSON.stringify(this.strokes)], { type: "application/json" });
  }

  /** An idempotency key: the same for as long as the signature is. */
  get key() {
    const points = writing(this.#contacts).flatMap((contact) => contact.points);
    return `${this.#nonce}-${points.length}-${Math.round(points.pop()?.time ?? 0)}`;
  }

  clear() {
    const had = !this.empty;
    this.#contacts = [];
    this.#down.clear();
    this.#nonce = crypto.getRandomValues(new Uint32Array(4)).join("");
    if (!had) this.#announced = this.key;
    this.#changed();
  }

  #showLabel() {
    this.#label.textContent = this.#canvas.ariaLabel = this.getAttribute("label") ?? "Sign here";
  }

  /** @param {PointerEvent} event */
  #land(event) {
    event.preventDefault(); // the focus stays where it is
    if (this.disabled || event.button !== 0) return;
    if (this.#isNewWidth()) this.#restart();
    if (this.empty) this.#width = this.#canvas.clientWidth;
    this.#canvas.setPointerCapture(event.pointerId);
    const box = this.#canvas.getBoundingClientRect();
    const mark = pointOf(event, box);
    const measures = { until: Infinity, size: sizeOf(event), reach: 0, travel: 0, mark };
    const contact = { type: event.pointerType, points: [mark], box, ...measures };
    this.#contacts.push(contact);
    this.#down.set(event.pointerId, contact);
    this.#drawSoon();
  }

  /** @param {PointerEvent} event */
  #move(event) {
    const contact = this.#down.get(event.pointerId);
    if (!contact) return;
    const coalesced = event.getCoalescedEvents?.() ?? []; // only a secure page has them
    for (const each of coalesced.length ? coalesced : [event]) extend(contact, each);
    this.#drawSoon();
  }

  /** @param {PointerEvent} event */
  #lift({ pointerId, timeStamp }) {
    const contact = this.#down.get(pointerId);
    if (!contact) return;
    contact.until = timeStamp;
    this.#down.delete(pointerId);
    this.#changed();
  }

  /** The system has taken it for a palm, or for a gesture. @param {PointerEvent} event */
  #cancel({ pointerId }) {
    this.#contacts = this.#contacts.filter((contact) => contact !== this.#down.get(pointerId));
    this.#down.delete(pointerId);
    this.#changed();
  }

  #changed() {
    this.#drawSoon();
    if (this.#announced === this.key) return;
    this.#announced = this.key;
    this.dispatchEvent(new Event("change", { bubbles: true }));
  }

  #isNewWidth() {
    const width = this.#canvas.clientWidth; // 0 while it is hidden
    return width > 0 && Math.abs(width - this.#width) > NEW_WIDTH * this.#width;
  }

  #resized() {
    if (this.#isNewWidth()) this.#restart();
    this.#draw();
  }

  /** Halves that were written at two sizes, with a pause between, would match nobody. */
  #restart = () => {
    if (this.disabled || this.empty) return;
    this.clear();
    this.dispatchEvent(new Event("restart", { bubbles: true }));
  };

  #drawSoon() {
    cancelAnimationFrame(this.#frame);
    this.#frame = requestAnimationFrame(() => this.#draw());
  }

  #draw() {
    const canvas = this.#canvas;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    const fit = this.#isNewWidth() ? Math.min(1, canvas.clientWidth / this.#width) : 1;
    context.scale(devicePixelRatio * fit, devicePixelRatio * fit);
    context.lineWidth = 2.5;
    context.lineCap = context.lineJoin = "round";
    context.strokeStyle = getComputedStyle(this).color;
    for (const { points } of writing(this.#contacts)) {
      context.moveTo(points[0].x - 0.01, points[0].y); // so that a dot shows
      for (const { x, y } of points) context.lineTo(x, y);
    }
    context.stroke();
  }
}

customElements.define("tillsign-pad", Pad);
