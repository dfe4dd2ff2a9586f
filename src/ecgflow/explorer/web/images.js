// The views of an image.
const PIXEL = SIDE / Math.max(about.height, about.width);
const CORNER = { x: (SIDE - about.width * PIXEL) / 2, y: TOP + (SIDE - about.height * PIXEL) / 2 };

function picture(values, colourOf) {
  const canvas = html("canvas", { width: about.width, height: about.height });
  const image = new ImageData(about.width, about.height);
  values.forEach((value, pixel) => image.data.set(colourOf(value), 4 * pixel));
  canvas.getContext("2d", { willReadFrequently: true }).putImageData(image, 0, 0);
  return svg("image", {
    href: canvas.toDataURL(),
    ...CORNER,
    width: about.width * PIXEL,
    height: about.height * PIXEL,
  });
}

const inkOf = (example, strength) =>
  picture(rowOf(arrays.shades, example), (shade) => [23, 33, 46, strength * shade]);

const thumbnail = (example) =>
  svg("svg", { class: "thumbnail", viewBox: `0 ${TOP} ${SIDE} ${SIDE}` }, inkOf(example, 1));

function views(example) {
  const all = loopsOf(example);
  const loops = toDraw(all);
  const place = ([row, column]) => [
    CORNER.x + (column + 0.5) * PIXEL,
    CORNER.y + (row + 0.5) * PIXEL,
  ];
  const field = picture(rowOf(arrays.fields, example), (level) =>
    level <= state.level ? [160, 210, 241, 255] : [23, 33, 46, (60 * level) / about.topLevel],
  );
  const living = loops.map((loop) =>
    cycle(loop, place, isAlive(loop) ? "cycle hollow" : "cycle hollow dormant"),
  );
  return [
    figure(
      SIDE + 14,
      "Input",
      ofAll(loops, all, "cycle"),
      inkOf(example, 0.6),
      frame(0, SIDE),
      loops.map((loop) => cycle(loop, place)),
    ),
    figure(
      SIDE + 14,
      "Filtration",
      `${all.filter(isAlive).length} alive`,
      field,
      frame(0, SIDE),
      living,
    ),
    figure(
      SIDE + 32,
      "Barcode",
      all.length ? "" : "empty",
      levelAxis(18),
      barcode(loops, 18, SIDE),
    ),
    persistenceImage(example, loops),
  ];
}
