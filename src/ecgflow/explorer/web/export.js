// Taking a selection away: as a link, or as CSV.
let toastTimer;

function toast(text) {
  byId("toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => byId("toast").replaceChildren(), 3000);
}

byId("copy-link").addEventListener("click", async () => {
  writeAddress();
  try {
    await navigator.clipboard.writeText(location.href);
    toast("Link copied. What follows the # works on any copy of this file.");
  } catch {
    toast("The browser would not copy it: take the link from the address bar.");
  }
});

/** A spreadsheet would run text that starts like a formula, so an apostrophe goes before it. */
function cell(value) {
  const text =
    /^\s*[-+=@]/.test(value) && !Number.isFinite(Number(value)) ? `'${value}` : String(value);
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function saveCsv(examples, suffix) {
  const embeddings = about.embeddings.map(([name]) => name);
  const header = [
    "index",
    "slot",
    ...columns.keys(),
    ...embeddings.flatMap((e) => [`${e}_x`, `${e}_y`]),
  ];
  const rows = examples.map((example) => [
    example,
    (example === state.a ? "A" : "") + (example === state.b ? "B" : ""),
    ...[...columns.values()].map((column) => column[example]),
    ...embeddings.flatMap((e) =>
      [...rowOf(arrays[e], example)].map((v) => Number(v.toPrecision(6))),
    ),
  ]);
  // The byte order mark tells Excel that this is UTF-8.
  const text = `\ufeff${[header, ...rows].map((row) => `${row.map(cell).join(",")}\r\n`).join("")}`;
  const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  html("a", { href, download: `${about.noun}s-${suffix}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

byId("save-pair").addEventListener("click", () =>
  saveCsv([...new Set([state.a, state.b])], "pair"),
);
byId("save-shown").addEventListener("click", () => saveCsv(shown, "shown"));
watch(["filters", "region"], () => {
  byId("save-shown").textContent = `${counted(shown.length, about.noun)} as CSV`;
});
