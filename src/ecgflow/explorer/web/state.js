// All that the reader has chosen, who redraws when it changes, and its form in the address.
const MOST_ZOOM = 500;
const WHOLE_VIEW = [0, 0, 1];

/** The page opens on an error and its neighbour, or else on two examples well apart. */
function openingPair() {
  const wrong = everyone.find(isWrong);
  if (wrong !== undefined) return { a: wrong, b: neighboursOf(wrong)[0][0] };
  const across = arrays[about.embeddings[0][0]];
  const sorted = everyone.toSorted((i, j) => across[2 * i] - across[2 * j]);
  const at = (share) => sorted[Math.round(share * (about.count - 1))];
  return { a: at(0.97), b: at(0.8) };
}

const DEFAULTS = {
  // t-SNE pinches few examples into specks.
  embedding: about.kind === "images" ? "isomap" : about.count < 200 ? "mds" : "tsne",
  colour: about.facets[0]?.[0] ?? "",
  ...openingPair(),
  slot: "a",
  level: Math.round((about.kind === "signals" ? 0.35 : 0.22) * about.topLevel),
  persistence: 0,
  low: 0,
  high: 100,
  view: WHOLE_VIEW, // The centre and the zoom.
  region: null, // An embedding, and a box in it.
  filters: {},
};
const state = { ...DEFAULTS };
const watchers = [];
let addressTimer;

function watch(keys, redraw) {
  watchers.push({ keys, redraw });
}

function update(changes) {
  Object.assign(state, changes);
  for (const { keys, redraw } of watchers) if (keys.some((key) => key in changes)) redraw();
  // Browsers limit how often the address may change.
  clearTimeout(addressTimer);
  addressTimer = setTimeout(writeAddress, 120);
}

function writeAddress() {
  const { filters, ...plain } = state;
  const changed = Object.entries(plain).filter(
    ([key, value]) => ["a", "b"].includes(key) || String(value) !== String(DEFAULTS[key]),
  );
  history.replaceState(
    null,
    "",
    `#${new URLSearchParams([...changed, ...Object.entries(filters)])}`,
  );
}

/** The state that the address asks for. Whatever does not fit this page keeps its default. */
function readAddress() {
  const asked = new URLSearchParams(location.hash.slice(1));
  const embeddings = about.embeddings.map(([name]) => name);
  const oneOf = (choices) => (text) => (choices.includes(text) ? text : null);
  const upTo = (most) => (text) => (text && text >= 0 && text <= most ? Number(text) : null);
  const whole = (most) => (text) => (/^\d+$/.test(text) ? upTo(most)(text) : null);
  const numbers = (parts, count) =>
    parts.length === count && parts.map(Number).every(Number.isFinite) ? parts.map(Number) : null;
  const readers = {
    embedding: oneOf(embeddings),
    colour: oneOf([...facets.keys()]),
    a: whole(about.count - 1),
    b: whole(about.count - 1),
    slot: oneOf(["a", "b"]),
    level: whole(about.topLevel),
    persistence: upTo(1),
    low: whole(100),
    high: whole(100),
    view(text) {
      const view = numbers(text.split(","), 3);
      return view?.[2] > 0 ? view : null;
    },
    region(text) {
      const [embedding, ...corners] = text.split(",");
      const box = numbers(corners, 4);
      return box && embeddings.includes(embedding) ? [embedding, ...box] : null;
    },
  };
  const read = Object.entries(readers).map(([key, reader]) => [
    key,
    reader(asked.get(key) ?? "") ?? DEFAULTS[key],
  ]);
  const filters = [...asked].filter(([name, value]) => facets.get(name)?.values.includes(value));
  return { ...Object.fromEntries(read), filters: Object.fromEntries(filters) };
}

function setFilter(name, value) {
  const filters = { ...state.filters, [name]: value };
  if (value === undefined) delete filters[name];
  update({ filters });
}

const otherSlot = () => (state.slot === "a" ? "b" : "a");
