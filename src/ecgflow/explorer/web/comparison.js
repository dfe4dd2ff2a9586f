// What A and B differ in, and how that marks pixels and features.

// A feature feeds the pixels in range if this much of its spot falls on them.
const LEAST_SHARE = 0.02;
const MOST_DRAWN = 200;
let comparison;

watch(["a", "b", "low", "high"], () => {
  const [a, b] = [pixelsOf(state.a), pixelsOf(state.b)];
  const gaps = a.map((value, pixel) => value - b[pixel]);
  const widest = Math.max(...gaps.map(Math.abs));
  const percents = gaps.map((gap) => 100 * (Math.abs(gap) / widest));
  const kept = percents.map((percent) => !(percent < state.low || percent > state.high));
  comparison = { gaps, widest, kept, brightest: Math.max(...a, ...b) };
});

function feedsKeptPixels({ birth, death }) {
  if (comparison.kept.every(Boolean)) return true;
  if (death === Infinity) return false;
  const { cells, topLevel } = about;
  const [across, up] = [birth, death - birth].map((value) =>
    arrays.cellMasses.subarray(Math.round(value * topLevel) * cells),
  );
  const share = comparison.kept.reduce(
    (sum, kept, pixel) => sum + kept * across[Math.floor(pixel / cells)] * up[pixel % cells],
    0,
  );
  return share >= LEAST_SHARE;
}

const isColoured = ({ rank }) => rank < FEATURE_COLOURS.length;
const isAlive = ({ birth, death }) => birth <= currentLevel() && currentLevel() < death;
const lastsLongEnough = ({ birth, death }) => death - birth >= state.persistence;
const ofAll = (drawn, all, noun) =>
  (drawn.length < all.length ? `${drawn.length} of ` : "") + counted(all.length, noun);

/** The features to draw, shortest first so that the long ones lie on top. */
function toDraw(features) {
  return features
    .filter(lastsLongEnough)
    .slice(0, MOST_DRAWN)
    .reverse()
    .map((feature) => ({ ...feature, faded: !feedsKeptPixels(feature) }));
}

/** A feature has one colour and key in every drawing of it. */
function mark(tag, kind, feature, attributes, ...children) {
  const { rank, birth, death, faded, key = rank } = feature;
  const end = death === Infinity ? "never dies" : `dies at ${death.toFixed(3)}`;
  return svg(
    tag,
    {
      ...attributes,
      class: `feature ${kind}${faded ? " faded" : ""}`,
      color: death === Infinity ? PALETTE.at(-1) : (FEATURE_COLOURS[rank] ?? GREY),
      "data-key": key,
      "data-tip": `Born at ${birth.toFixed(3)}, ${end}`,
    },
    ...children,
  );
}

function cycle(loop, place, kind = "cycle") {
  return mark("path", kind, loop, {
    d: loop.walks.map((w) => `${polyline(w.map(place))}Z`).join(""),
  });
}

function barcode(features, left, width) {
  // Short bars are many, so they give way to the coloured ones.
  const share = (feature) => (isColoured(feature) ? 1 : 0.15);
  const shares = features.reduce((sum, feature) => sum + share(feature), 0);
  const step = Math.min((width - 8) / shares, width / 9);
  let x = left + 5 + step * shares;
  const bars = features.map((feature) => {
    const top = heightOf(Math.min(feature.death, 1));
    x -= step * share(feature);
    return mark("rect", isAlive(feature) ? "bar" : "bar dormant", feature, {
      x,
      width: 0.75 * step * share(feature),
      y: top,
      height: Math.max(heightOf(feature.birth) - top, 1),
    });
  });
  return [frame(left, width), ...bars, levelLine(left, left + width)];
}

const levelAxis = (x) => [
  label(x - 4, TOP + 8, "1", "end"),
  label(x - 4, BOTTOM, "0", "end"),
  sideLabel(x - 6, "level"),
];

/** A grid of pixels over birth and persistence, with a colour bar from `low` to `high`. */
function heatMap(title, remark, values, stops, [low, high], ...overlay) {
  const [left, size] = [16, SIDE / about.cells];
  const pixels = values.map((value, pixel) =>
    svg("rect", {
      class: comparison.kept[pixel] ? "pixel" : "pixel faded",
      x: Math.floor(pixel / about.cells) * size,
      y: BOTTOM - ((pixel % about.cells) + 1) * size,
      width: size,
      height: size,
      fill: blend(stops, (value - low) / (high - low || 1)),
      "data-tip": brief(value),
    }),
  );
  const scale = range(0, 30).map((i) =>
    svg("rect", {
      x: left + SIDE + 5,
      y: heightOf((i + 1) / 30),
      width: 6,
      height: SIDE / 30 + 0.3,
      fill: blend(stops, i / 29),
    }),
  );
  return figure(
    SIDE + 42,
    title,
    remark,
    svg("g", { transform: `translate(${left})` }, pixels, ...overlay),
    scale,
    sideLabel(10, "persistence →"),
    label(left + SIDE / 2, BOTTOM + 14, "birth →"),
    sideLabel(left + SIDE + 23, `${brief(low)} to ${brief(high)}`),
  );
}

function persistenceImage(example, features) {
  const spots = features
    .filter(({ death }) => death < Infinity)
    .map((feature) =>
      mark("circle", "spot", feature, {
        cx: feature.birth * SIDE,
        cy: heightOf(feature.death - feature.birth),
        r: isColoured(feature) ? 3.6 : 2,
      }),
    );
  return heatMap(
    "Persistence image",
    "",
    pixelsOf(example),
    BLUE_TO_RED,
    [0, comparison.brightest],
    spots,
  );
}
