// Panning, zooming and picking on the map, by pointer and by keyboard.
const REACH = 14;
const ZOOM_STEP = 1.5;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const rounded = (values) => values.map((value) => Number(value.toFixed(6)));
let drag = null;

function moveCursor(example) {
  if (example === cursor) return;
  cursor = example;
  drawMarks();
}

function pan(dx, dy) {
  update({ view: rounded([...toPlane(size.width / 2 - dx, size.height / 2 - dy), state.view[2]]) });
}

function zoom(factor, spot = [size.width / 2, size.height / 2]) {
  const [before, fixed] = [state.view[2], toPlane(...spot)];
  const after = clamp(before * factor, 0.5, MOST_ZOOM);
  const centre = fixed.map((value, axis) => value + ((state.view[axis] - value) * before) / after);
  update({ view: rounded([...centre, after]) });
}

function bringIntoView(example) {
  const [x, y] = spotOf(example);
  if (x < 0 || y < 0 || x > size.width || y > size.height)
    pan(size.width / 2 - x, size.height / 2 - y);
}

/** The shown example whose offset from a spot costs least, if any costs less than `limit`. */
function cheapest([x, y], cost, limit) {
  const scale = pixelsPerUnit();
  let best = null;
  for (const example of shown) {
    const spot = spotOf(example, scale);
    const price = cost(spot[0] - x, spot[1] - y);
    if (price < limit) [best, limit] = [example, price];
  }
  return best;
}

function pick(example, { ctrlKey, metaKey }) {
  const slot = ctrlKey || metaKey ? otherSlot() : state.slot;
  const pile = pileAt(example);
  const place = pile.indexOf(state[slot]);
  cursor = place < 0 ? example : pile[(place + 1) % pile.length];
  update({ [slot]: cursor });
}

function keepRegion(from, to) {
  const [[x0, y0], [x1, y1]] = [toPlane(...from), toPlane(...to)];
  const corners = [Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)];
  update({ region: [state.embedding, ...rounded(corners)] });
}

const spotUnder = ({ offsetX, offsetY }) => [offsetX, offsetY];

map.addEventListener("pointerdown", (event) => {
  if (event.button) return;
  map.setPointerCapture(event.pointerId);
  drag = { from: spotUnder(event), last: spotUnder(event), boxing: event.shiftKey, moved: false };
});

map.addEventListener("pointermove", (event) => {
  const spot = spotUnder(event);
  if (!drag) return moveCursor(cheapest(spot, Math.hypot, REACH));
  drag.moved ||= Math.hypot(spot[0] - drag.from[0], spot[1] - drag.from[1]) > 4;
  if (!drag.moved) return;
  cursor = null;
  if (drag.boxing) drawMarks(box(drag.from, spot));
  else pan(spot[0] - drag.last[0], spot[1] - drag.last[1]);
  drag.last = spot;
});

map.addEventListener("pointerup", (event) => {
  if (drag?.moved === false) {
    const example = cheapest(drag.from, Math.hypot, REACH);
    if (example !== null) pick(example, event);
  } else if (drag?.boxing) {
    keepRegion(drag.from, drag.last);
  }
  drag = null;
});

map.addEventListener("pointercancel", () => {
  drag = null;
});
map.addEventListener("pointerleave", () => moveCursor(null));
map.addEventListener("blur", () => moveCursor(null));
// On a Mac, Ctrl-click would also open the menu.
map.addEventListener("contextmenu", (event) => event.ctrlKey && event.preventDefault());

map.addEventListener(
  "wheel",
  (event) => {
    event.preventDefault();
    zoom(Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.002)), spotUnder(event));
  },
  { passive: false },
);

function stepCursor([right, down]) {
  const next = cheapest(
    spotOf(cursor ?? state[state.slot]),
    (dx, dy) => {
      const [ahead, aside] = [dx * right + dy * down, Math.abs(dx * down + dy * right)];
      return ahead > 0.01 ? ahead + 2 * aside : Infinity;
    },
    Infinity,
  );
  if (next === null) return;
  moveCursor(next);
  bringIntoView(next);
}

const zoomIn = () => zoom(ZOOM_STEP);
const zoomOut = () => zoom(1 / ZOOM_STEP);
const fit = () => update({ view: WHOLE_VIEW });
const MAP_KEYS = {
  "+": zoomIn,
  "=": zoomIn,
  "-": zoomOut,
  0: fit,
  r: () => keepRegion([0, 0], [size.width, size.height]),
  Escape: () => update({ region: null }),
};

map.addEventListener("keydown", (event) => {
  const { key, shiftKey } = event;
  if (key === "Enter" || key === " ") {
    const example = cursor ?? cheapest(spotOf(state[state.slot]), Math.hypot, Infinity);
    if (example !== null) pick(example, event);
  } else if (event.ctrlKey || event.metaKey || event.altKey) return;
  else if (key in ARROWS && shiftKey) pan(...ARROWS[key].map((step) => -60 * step));
  else if (key in ARROWS) stepCursor(ARROWS[key]);
  else if (key in MAP_KEYS) MAP_KEYS[key]();
  else return;
  event.preventDefault();
});

byId("zoom-in").addEventListener("click", zoomIn);
byId("zoom-out").addEventListener("click", zoomOut);
byId("zoom-fit").addEventListener("click", fit);
