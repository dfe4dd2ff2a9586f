// The map: points on a canvas, and above it the marks that change with each click.
const map = byId("map");
const size = { width: 0, height: 0 };
let shown = everyone;
let cursor = null;
let paintIsDue = false;

/** Each embedding, centred and scaled so that its longer side is 1. */
const planes = Object.fromEntries(
  about.embeddings.map(([name]) => {
    const axes = [0, 1].map((axis) => everyone.map((example) => arrays[name][2 * example + axis]));
    const ends = axes.map((values) => [Math.min(...values), Math.max(...values)]);
    const longer = Math.max(...ends.map(([low, high]) => high - low)) || 1;
    const [x, y] = axes.map((values, axis) =>
      values.map((value) => (value - (ends[axis][0] + ends[axis][1]) / 2) / longer),
    );
    return [
      name,
      { x, y, sides: ends.map(([low, high]) => Math.max((high - low) / longer, 0.01)) },
    ];
  }),
);

function pixelsPerUnit() {
  const [wide, high] = planes[state.embedding].sides;
  return state.view[2] * Math.min((0.92 * size.width) / wide, (0.86 * size.height) / high);
}

function toScreen(x, y, scale = pixelsPerUnit()) {
  return [
    size.width / 2 + (x - state.view[0]) * scale,
    size.height / 2 - (y - state.view[1]) * scale,
  ];
}

function toPlane(x, y) {
  const scale = pixelsPerUnit();
  return [
    state.view[0] + (x - size.width / 2) / scale,
    state.view[1] - (y - size.height / 2) / scale,
  ];
}

function spotOf(example, scale) {
  const { x, y } = planes[state.embedding];
  return toScreen(x[example], y[example], scale);
}

function inRegion(example) {
  if (!state.region) return true;
  const [embedding, left, bottom, right, top] = state.region;
  const [x, y] = [planes[embedding].x[example], planes[embedding].y[example]];
  return left <= x && x <= right && bottom <= y && y <= top;
}

watch(["filters", "region"], () => {
  const filters = Object.entries(state.filters).map(([name, value]) => [columns.get(name), value]);
  shown = everyone.filter(
    (example) => inRegion(example) && filters.every(([column, value]) => column[example] === value),
  );
  cursor = null;
});

/** A marker drawn once, since copying it is far quicker than drawing it for each point. */
function sprite({ colour, shape }, radius, glyph) {
  const side = 2 * Math.ceil(2 * radius);
  const canvas = new OffscreenCanvas(side, side);
  const pen = Object.assign(canvas.getContext("2d"), {
    fillStyle: colour,
    font: `bold ${3 * radius}px ${getComputedStyle(map).fontFamily}`,
    textAlign: "center",
    textBaseline: "middle",
    globalAlpha: glyph ? 0.9 : 0.75,
  });
  pen.translate(side / 2, side / 2);
  if (glyph) {
    pen.fillText(glyph, 0, 0);
  } else {
    pen.scale(radius, radius);
    pen.fill(new Path2D(shape));
  }
  return canvas.transferToImageBitmap();
}

function paint() {
  paintIsDue = false;
  const [canvas, facet, scale] = [byId("points"), facets.get(state.colour), pixelsPerUnit()];
  Object.assign(canvas, {
    width: size.width * devicePixelRatio,
    height: size.height * devicePixelRatio,
  });
  const pen = canvas.getContext("2d");
  const roominess = Math.sqrt((size.width * size.height) / Math.max(shown.length, about.count / 4));
  const radius =
    devicePixelRatio * clamp(0.8 * Math.sqrt(roominess) * state.view[2] ** 0.3, 1.5, 6);
  const stamp = (image, example) => {
    const [x, y] = spotOf(example, scale).map(
      (v) => Math.round(v * devicePixelRatio) - image.width / 2,
    );
    if (x > -image.width && y > -image.width && x < canvas.width && y < canvas.height) {
      pen.drawImage(image, x, y);
    }
  };
  const ghost = sprite({ colour: "#dfe4ec", shape: SHAPES[0] }, 0.6 * radius);
  const isShown = new Set(shown);
  for (const example of everyone) if (!isShown.has(example)) stamp(ghost, example);

  const [glyphs, sprites] = [columns.get(about.glyphs), new Map()];
  const groups = Map.groupBy(shown, (example) => facet?.codes[example] ?? 0);
  // Rare classes go on top, where they can be seen.
  for (const [code, members] of [...groups].sort((a, b) => b[1].length - a[1].length)) {
    const marker = markerOf(facet, code);
    for (const example of members) {
      const key = marker.colour + (glyphs?.[example] ?? marker.shape);
      if (!sprites.has(key)) sprites.set(key, sprite(marker, radius, glyphs?.[example]));
      stamp(sprites.get(key), example);
    }
  }
}

function paintSoon() {
  if (!paintIsDue) requestAnimationFrame(paint);
  paintIsDue = true;
}

function box([x0, y0], [x1, y1]) {
  return svg("path", { class: "region", d: `M${x0},${y0}H${x1}V${y1}H${x0}Z` });
}

function drawMarks(...extra) {
  const [x1, y1] = spotOf(state.a);
  const marks = neighboursOf(state.a).map(([other]) => {
    const [x2, y2] = spotOf(other);
    return svg("line", { x1, y1, x2, y2 });
  });
  if (state.region?.[0] === state.embedding) {
    marks.push(box(toScreen(...state.region.slice(1, 3)), toScreen(...state.region.slice(3))));
  }
  // The pins lean apart, since A and B are often neighbours.
  const lean = x1 <= spotOf(state.b)[0] ? -32 : 32;
  for (const [slot, angle] of [
    ["b", -lean],
    ["a", lean],
  ]) {
    marks.push(
      svg(
        "g",
        { class: `pin ${slot}`, transform: `translate(${spotOf(state[slot])}) rotate(${angle})` },
        svg("path", { d: "M0,0L-9.3,-16.2A11,11 0 1 1 9.3,-16.2Z" }),
        svg(
          "text",
          { transform: `translate(0,-22) rotate(${-angle})`, y: 4.5 },
          slot.toUpperCase(),
        ),
      ),
    );
  }
  if (cursor !== null) {
    const [cx, cy] = spotOf(cursor);
    marks.push(svg("circle", { class: "cursor", cx, cy, r: 9 }));
  }
  byId("marks").replaceChildren(...marks, ...extra);
  drawTooltip();
}

/** The shown examples on the very spot of this one. Equal diagrams share a spot. */
function pileAt(example) {
  const { x, y } = planes[state.embedding];
  return shown.filter((other) => Math.hypot(x[other] - x[example], y[other] - y[example]) < 1e-5);
}

function drawTooltip() {
  const tooltip = byId("tooltip");
  tooltip.hidden = cursor === null;
  if (tooltip.hidden) return;
  const others = pileAt(cursor).length - 1;
  tooltip.replaceChildren(
    html("b", {}, names[cursor]),
    thumbnail(cursor),
    ...[...facets.values()].map(({ name, title }) =>
      html("p", {}, `${title}: ${columns.get(name)[cursor]}`),
    ),
    others ? html("p", { class: "hint" }, `${others} more here; pick again for the next.`) : "",
  );
  const [x, y] = spotOf(cursor);
  const [wide, high] = [tooltip.offsetWidth, tooltip.offsetHeight];
  tooltip.style.left = `${clamp(x < size.width / 2 ? x + 16 : x - 16 - wide, 0, size.width - wide)}px`;
  tooltip.style.top = `${clamp(y + 14, 0, size.height - high)}px`;
}

watch(["embedding", "colour", "filters", "region", "view"], paintSoon);
watch(["embedding", "filters", "region", "view", "a", "b"], drawMarks);

new ResizeObserver(([{ contentRect }]) => {
  Object.assign(size, { width: contentRect.width, height: contentRect.height });
  paint();
  drawMarks();
}).observe(map);
Object.assign(size, { width: map.clientWidth, height: map.clientHeight });
