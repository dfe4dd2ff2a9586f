// Colours, and the pieces that drawings share. Text enters the page only as text nodes.

// Okabe and Ito's palette. Classes also differ in shape.
const PALETTE = ["#0072b2", "#009e73", "#d55e00", "#cc79a7", "#e69f00", "#56b4e9", "#30343b"];
const FEATURE_COLOURS = ["#d55e00", "#009e73", "#cc79a7", "#e69f00", "#0072b2"];
const GREY = "#8792a3";
const SHAPES = [
  "M-1,0a1,1 0 1 0 2,0a1,1 0 1 0 -2,0",
  "M0,-1.25L1.2,0.9H-1.2Z",
  "M-0.9,-0.9H0.9V0.9H-0.9Z",
  "M0,-1.25L1.25,0L0,1.25L-1.25,0Z",
  "M0,1.25L1.2,-0.9H-1.2Z",
];
const BLUE_TO_RED = [
  [33, 102, 172],
  [146, 197, 222],
  [247, 247, 247],
  [244, 165, 130],
  [178, 24, 43],
];
const PURPLE_TO_ORANGE = [
  [84, 39, 136],
  [178, 171, 210],
  [247, 247, 247],
  [253, 184, 99],
  [179, 88, 6],
];
// Every drawing beside the map is this high, and plots between these two lines.
const [HEIGHT, TOP, BOTTOM] = [172, 6, 152];
const SIDE = BOTTOM - TOP;

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat());
  return element;
}

const html = (tag, attributes, ...children) =>
  filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const polyline = (points) =>
  `M${points.map(([x, y]) => `${x.toFixed(1)},${y.toFixed(1)}`).join("L")}`;
const label = (x, y, text, anchor = "middle") => svg("text", { x, y, "text-anchor": anchor }, text);
const sideLabel = (x, text) =>
  svg(
    "text",
    { transform: `translate(${x},${TOP + SIDE / 2}) rotate(-90)`, "text-anchor": "middle" },
    text,
  );
const frame = (x, width) => svg("rect", { class: "frame", x, y: TOP, width, height: SIDE });
const heightOf = (level) => BOTTOM - level * SIDE;
const brief = (value) => String(Number(value.toPrecision(2)));
const currentLevel = () => state.level / about.topLevel;

function figure(width, title, remark, ...parts) {
  const viewBox = `0 0 ${width} ${HEIGHT}`;
  return html(
    "figure",
    { style: `flex: ${width} 1 ${0.7 * width}px` },
    html("figcaption", {}, html("b", {}, title), ` ${remark}`),
    svg(
      "svg",
      { viewBox, preserveAspectRatio: "xMinYMin", role: "img", "aria-label": `${title} ${remark}` },
      ...parts,
    ),
  );
}

// A shape gets its tooltip when first pointed at: making them all would slow each redraw.
addEventListener("pointerover", ({ target }) => {
  const shape = target.closest("[data-tip]");
  if (shape && !shape.querySelector("title")) shape.append(svg("title", {}, shape.dataset.tip));
});

function levelLine(x1, x2) {
  const y = heightOf(currentLevel());
  return svg("line", { class: "level", x1, x2, y1: y, y2: y });
}

function blend(stops, share) {
  const place = clamp(share, 0, 1) * (stops.length - 1);
  const low = Math.min(Math.floor(place), stops.length - 2);
  return `rgb(${stops[low].map((v, i) => Math.round(v + (place - low) * (stops[low + 1][i] - v)))})`;
}

function markerOf(facet, code) {
  if (facet?.name === "error") {
    return facet.values[code] === "correct"
      ? { colour: "#aab3c1", shape: SHAPES[0] }
      : { colour: PALETTE[2], shape: SHAPES[3] };
  }
  return { colour: PALETTE[code % PALETTE.length], shape: SHAPES[code % SHAPES.length] };
}
