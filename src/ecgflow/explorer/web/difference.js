// The pixels of A and B, sorted by how much they differ.

function sortedChart() {
  const { gaps, widest, kept } = comparison;
  const [left, width] = [40, 400];
  const falling = range(0, gaps.length).sort((i, j) => Math.abs(gaps[j]) - Math.abs(gaps[i]));
  const points = falling.map((pixel, rank) => [
    left + (width * (rank + 0.5)) / gaps.length,
    heightOf(Math.abs(gaps[pixel]) / (widest || 1)),
  ]);
  const dots = falling.map((pixel, rank) =>
    svg("circle", {
      class: kept[pixel] ? "gap" : "gap faded",
      cx: points[rank][0],
      cy: points[rank][1],
      r: 2,
      "data-tip": brief(Math.abs(gaps[pixel])),
    }),
  );
  const band = svg("rect", {
    class: "band",
    x: left,
    width,
    y: heightOf(state.high / 100),
    height: (SIDE * Math.max(state.high - state.low, 0)) / 100,
  });
  return figure(
    left + width + 10,
    "Pixel differences",
    "sorted, with the chosen range shaded",
    band,
    frame(left, width),
    svg("path", { class: "orbit", d: polyline(points) }),
    dots,
    label(left - 4, TOP + 8, brief(widest), "end"),
    label(left - 4, BOTTOM, "0", "end"),
    sideLabel(left - 8, "|A − B|"),
    label(left + width / 2, BOTTOM + 14, "pixels, from most to least different"),
  );
}

function verdict() {
  const { gaps, kept } = comparison;
  const distance = Math.hypot(...gaps);
  if (!distance) return "They don't: their persistence images are the same.";
  const inRange = gaps.filter((_, pixel) => kept[pixel]);
  const share = Math.round(100 * (Math.hypot(...inRange) / distance) ** 2);
  return (
    `Their images are ${brief(distance)} apart. In range: ${ofAll(inRange, gaps, "pixel")}, ` +
    `with ${share}% of the squared distance.`
  );
}

watch(["a", "b", "low", "high"], () => {
  const { gaps, widest } = comparison;
  const reach = widest || about.pixelUnit;
  byId("difference").replaceChildren(
    sortedChart(),
    heatMap("A − B", "orange where A is higher", gaps, PURPLE_TO_ORANGE, [-reach, reach]),
  );
  byId("verdict").textContent = verdict();
});
