// The page's data, unpacked.
const byId = (id) => document.getElementById(id);
const about = JSON.parse(byId("data").textContent);

const ARRAY_TYPES = {
  uint8: Uint8Array,
  int16: Int16Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  float32: Float32Array,
  float64: Float64Array,
};

async function unpack([name, { type, content }]) {
  const text = atob(content);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
  return [name, new ARRAY_TYPES[type](await new Response(stream).arrayBuffer())];
}

const arrays = Object.fromEntries(await Promise.all(Object.entries(about.arrays).map(unpack)));
const range = (start, stop) => Array.from({ length: stop - start }, (_, i) => start + i);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const everyone = range(0, about.count);
const columns = new Map(about.columns);
const names = columns.get("name");

const facets = new Map(
  about.facets.map(([name, values]) => {
    const numbers = new Map(values.map((value, code) => [value, code]));
    const title = name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
    return [name, { name, title, values, codes: columns.get(name).map((v) => numbers.get(v)) }];
  }),
);

const isWrong = (example) => columns.get("error")?.[example] === "misclassified";

/** One example's part of an array in which all have as many values. */
function rowOf(array, example) {
  const width = array.length / about.count;
  return array.subarray(example * width, (example + 1) * width);
}

const pixelsOf = (example) =>
  Array.from(rowOf(arrays.pixels, example), (value) => value * about.pixelUnit);

function neighboursOf(example) {
  const distances = rowOf(arrays.neighbourDistances, example);
  return Array.from(rowOf(arrays.neighbours, example), (other, i) => [other, distances[i]]);
}

// Summed in place, the steps along the cycles become their points.
const cyclePoints = arrays.cycleSteps;
for (let i = 2; i < cyclePoints.length; i++) cyclePoints[i] += cyclePoints[i - 2];

/** The loops, longest first. Each has one closed walk, or more around islands. */
function loopsOf(example) {
  const { loopStarts, loopLevels, cycleStarts } = arrays;
  return range(loopStarts[example], loopStarts[example + 1]).map((loop, rank) => {
    const walks = [];
    let walk = null;
    for (const at of range(cycleStarts[loop], cycleStarts[loop + 1])) {
      const point = [cyclePoints[2 * at], cyclePoints[2 * at + 1]];
      if (!walk) walks.push((walk = [point]));
      else if (point[0] === walk[0][0] && point[1] === walk[0][1]) walk = null;
      else walk.push(point);
    }
    return { rank, birth: loopLevels[2 * loop], death: loopLevels[2 * loop + 1], walks };
  });
}
