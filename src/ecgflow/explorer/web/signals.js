// The views of a signal. Its waveform, barcode and Betti curves share the axis of levels.

function signalOf(example) {
  let sum = 0;
  return Array.from(rowOf(arrays.increments, example), (step) => (sum += step) / about.steps);
}

/** The bar that never dies, then the finite ones, longest first. */
function pairsOf(example, signal) {
  const { pairStarts, pairSamples } = arrays;
  const finite = range(pairStarts[example], pairStarts[example + 1]).map((pair, rank) => {
    const [dip, peak] = pairSamples.subarray(2 * pair);
    return { rank, dip, peak, birth: signal[dip], death: signal[peak] };
  });
  return [{ rank: -1, dip: signal.indexOf(0), birth: 0, death: Infinity }, ...finite];
}

function thumbnail(example) {
  const d = polyline(signalOf(example).map((value, sample) => [sample, heightOf(value)]));
  const viewBox = `0 0 ${about.length - 1} ${TOP + BOTTOM}`;
  return svg(
    "svg",
    { class: "thumbnail", viewBox, preserveAspectRatio: "none" },
    svg("path", { class: "trace", d }),
  );
}

/** A bracket under the labelled beat, where the signal holds several. */
function timeAxis(example, left, width) {
  if (!arrays.spans) return label(left + width / 2, BOTTOM + 14, "time →");
  const [start, stop] = Array.from(rowOf(arrays.spans, example), (share) => left + share * width);
  return [
    svg("path", { class: "span", d: `M${start},${BOTTOM + 2}v3H${stop}v-3` }),
    label((start + stop) / 2, BOTTOM + 16, "this beat"),
  ];
}

function waveform(example, signal, pairs, remark) {
  const [left, width, level] = [18, 310, currentLevel()];
  const across = (sample) => left + (width * sample) / (signal.length - 1);
  const curve = (values) => polyline(values.map((value, i) => [across(i), heightOf(value)]));
  const marks = pairs.map((pair) => {
    const [x, y, top] = [across(pair.dip), heightOf(pair.birth), heightOf(Math.min(pair.death, 1))];
    const foot = svg("circle", { cx: x, cy: y, r: 2.8 });
    if (pair.death === Infinity) return mark("g", "pair", pair, {}, foot);
    const reach = `H${across(pair.peak)}`;
    if (!isColoured(pair)) return mark("path", "pair", pair, { d: `M${x},${y}V${top}${reach}` });
    return mark(
      "g",
      "pair",
      pair,
      {},
      svg("path", { d: `M${x},${y}V${top}` }),
      svg("path", { class: "reach", d: `M${x},${top}${reach}` }),
      foot,
      svg("circle", { cx: across(pair.peak), cy: top, r: 2.8, fill: "#fff" }),
    );
  });
  const water = `${curve(signal.map((value) => Math.min(value, level)))}V${heightOf(level)}H${left}Z`;
  return figure(
    left + width,
    "Waveform",
    remark,
    levelAxis(left),
    frame(left, width),
    svg("path", { class: "water", d: water }),
    marks,
    svg("path", { class: "trace", d: curve(signal) }),
    levelLine(left, left + width),
    timeAxis(example, left, width),
  );
}

function bettiCurves(example) {
  const [width, counts] = [88, rowOf(arrays.betti, example)];
  const most = Math.max(...rowOf(arrays.betti, state.a), ...rowOf(arrays.betti, state.b));
  const sides = {
    below: counts.subarray(0, counts.length / 2),
    above: counts.subarray(counts.length / 2),
  };
  const curves = Object.entries(sides).map(([side, curve]) => {
    const points = Array.from(curve, (count, k) => [
      (count / most) * (width - 4),
      heightOf(k / about.topLevel),
    ]);
    return svg("path", { class: side, d: polyline([[0, BOTTOM], ...points, [0, TOP]]) });
  });
  const reading = (side, x, anchor) =>
    svg(
      "g",
      { class: `count-${side}` },
      label(x, BOTTOM + 14, `${sides[side][state.level]} ${side}`, anchor),
    );
  return figure(
    width,
    "Betti curves",
    "",
    frame(0, width),
    curves,
    levelLine(0, width),
    reading("below", width / 2 - 3, "end"),
    reading("above", width / 2 + 3, "start"),
  );
}

function delayEmbedding(example, signal) {
  const [left, margin] = [16, 5];
  const place = (now, later) => [
    left + margin + now * (SIDE - 2 * margin),
    BOTTOM - margin - later * (SIDE - 2 * margin),
  ];
  const orbit = polyline(signal.slice(about.lag).map((later, t) => place(signal[t], later)));
  const all = loopsOf(example);
  const loops = all
    .filter(lastsLongEnough)
    .map((loop) =>
      cycle({ ...loop, key: `loop${loop.rank}` }, ([x, y]) =>
        place(x / about.steps, y / about.steps),
      ),
    );
  return figure(
    left + SIDE,
    "Delay embedding",
    ofAll(loops, all, "loop"),
    frame(left, SIDE),
    svg("g", { class: "delay" }, loops),
    svg("path", { class: "orbit", d: orbit }),
    sideLabel(10, `x(t + ${about.lag})`),
    label(left + SIDE / 2, BOTTOM + 14, "x(t)"),
  );
}

function views(example) {
  const signal = signalOf(example);
  const all = pairsOf(example, signal);
  const pairs = toDraw(all);
  return [
    waveform(
      example,
      signal,
      pairs,
      `${ofAll(pairs, all, "pool")}, ${all.filter(isAlive).length} at this level`,
    ),
    figure(84, "Barcode", "", barcode(pairs, 0, 84)),
    bettiCurves(example),
    delayEmbedding(example, signal),
    persistenceImage(example, pairs),
  ];
}
