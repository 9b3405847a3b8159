// A canvas that records every pointer event, as signature_pad's data.
export class Pad {
  #canvas;
  #pointer = null;
  strokes = [];

  constructor(canvas) {
    this.#canvas = canvas;
    new ResizeObserver(() => this.#redraw()).observe(canvas);
    canvas.onpointerdown = (event) => {
      if (this.#pointer !== null || event.button !== 0) return; // a palm, or another button
      this.#pointer = event.pointerId;
      canvas.setPointerCapture(event.pointerId);
      this.strokes.push({ points: [] });
      this.#add(event);
    };
    canvas.onpointermove = (event) => {
      if (event.pointerId !== this.#pointer) return;
      const events = event.getCoalescedEvents?.() ?? [];
      for (const each of events.length ? events : [event]) this.#add(each);
    };
    canvas.onpointerup = canvas.onpointercancel = (event) => {
      if (event.pointerId === this.#pointer) this.#pointer = null;
    };
  }

  clear() {
    this.strokes = [];
    this.#pointer = null;
    this.#redraw();
  }

  #add(event) {
    const box = this.#canvas.getBoundingClientRect();
    const point = { x: event.clientX - box.left, y: event.clientY - box.top, time: event.timeStamp };
    if (event.pointerType === "pen") point.pressure = event.pressure; // others make one up
    const points = this.strokes.at(-1).points;
    this.#draw([points.at(-1) ?? point, point]);
    points.push(point);
  }

  #redraw() {
    this.#canvas.width = this.#canvas.clientWidth * devicePixelRatio;
    this.#canvas.height = this.#canvas.clientHeight * devicePixelRatio;
    const context = this.#canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(context, { lineWidth: 2.5, lineCap: "round", lineJoin: "round", strokeStyle: "#16306b" });
    for (const { points } of this.strokes) this.#draw(points);
  }

  #draw(points) {
    const context = this.#canvas.getContext("2d");
    context.beginPath();
    context.moveTo(points[0].x, points[0].y);
    for (const { x, y } of points) context.lineTo(x + 0.01, y);
    context.stroke();
  }
}
