// The whole recording, by Plotly: heart rate, ectopic beats, rhythms, and what is reviewed.

import { $, clamp, clock, colour, html, number, ticks } from "./draw.js";
import { state } from "./state.js";

const box = $("#trend");
const LEGEND = () => [
  "Heart rate a minute; below it ",
  ...["V", "S"].flatMap((label) => [
    html("b", { class: label }, label),
    label === "V" ? " and " : " beats, ",
  ]),
  html("b", { class: "episode" }, "AF or flutter"),
  ", and ",
  html("b", { class: "tick" }, "reviewed"),
  ". Grey is unreadable. Click to go there.",
];
let plotly;

// It is large, so nothing else waits for it.
export const loadPlotly = () =>
  (plotly ??= new Promise((onload) =>
    document.head.append(Object.assign(html("script", { src: "plotly.js" }), { onload })),
  ));

function axis(range) {
  const tickvals = ticks(...range, box.clientWidth / 80);
  return { tickvals, ticktext: tickvals.map((time) => clock(time)) };
}

export async function drawTrend(goTo) {
  await loadPlotly();
  const { trend, seconds } = state.overview;
  const x = trend.median.map((_, i) => (i + 0.5) * trend.step);
  const trace = (y, more) => ({
    x,
    y,
    mode: "lines",
    hoverinfo: "none",
    line: { width: 0 },
    ...more,
  });
  const area = (y, yaxis, fillcolor) =>
    trace([y[0], ...y, y.at(-1)], {
      x: [0, ...x, seconds],
      yaxis,
      fillcolor,
      fill: "tozeroy",
      line: { width: 0, shape: "hvh" },
    });
  const traces = [
    area(trend.unreadable, "y5", "#dcdcdc"),
    // A line from each least rate to its greatest, since a filled band would bridge the gaps.
    trace(
      x.flatMap((_, i) => [trend.min[i], trend.max[i], null]),
      {
        x: x.flatMap((time) => [time, time, time]),
        hoverinfo: "skip",
        line: { color: "#a9d5f0", width: 2 },
      },
    ),
    trace(trend.median, { line: { color: colour("ink"), width: 1 } }),
    area(
      trend.V.map((v, i) => v + trend.S[i]),
      "y2",
      colour("S"),
    ),
    area(trend.V, "y2", colour("V")),
    area(trend.atrial, "y3", colour("rhythm")),
    area(trend.reviewed, "y4", colour("done")),
  ];
  const lane = (domain, more) => ({
    domain,
    fixedrange: true,
    visible: false,
    rangemode: "tozero",
    ...more,
  });
  const range = box.layout?.xaxis.range ?? [0, seconds];
  const layout = {
    margin: { l: 40, r: 22, t: 18, b: 18 },
    font: { family: "system-ui, sans-serif", size: 11, color: colour("quiet") },
    showlegend: false,
    hovermode: "x",
    xaxis: {
      range,
      minallowed: 0,
      maxallowed: seconds,
      anchor: "y5",
      zeroline: false,
      ...axis(range),
    },
    yaxis: lane([0.42, 1], { visible: true, rangemode: "normal", nticks: 4, zeroline: false }),
    yaxis2: lane([0.17, 0.39]),
    yaxis3: lane([0.085, 0.15], { range: [0, 1] }),
    yaxis4: lane([0, 0.065], { range: [0, 1] }),
    yaxis5: lane([0, 1], { range: [0, 1] }),
    plot_bgcolor: "#0000",
  };
  const first = !box.layout;
  await Plotly.react(box, traces, layout, {
    displayModeBar: false,
    responsive: true,
    showTips: false,
    doubleClick: false,
  });
  if (first) listen(goTo);
  markPlace();
}

function timeAt(event) {
  const { left, width } = box.querySelector(".nsewdrag").getBoundingClientRect();
  const [start, end] = box.layout.xaxis.range;
  return start + clamp((event.clientX - left) / width, 0, 1) * (end - start);
}

function listen(goTo) {
  const legend = () => $("#readout").replaceChildren(...LEGEND());
  legend();
  // Plotly covers the page while a button is down, so the release is seen by the window.
  box.addEventListener("pointerdown", (down) => {
    const release = (up) => Math.abs(up.clientX - down.clientX) < 5 && goTo(timeAt(down));
    if (!down.button) addEventListener("pointerup", release, { once: true });
  });
  box.addEventListener("pointerleave", legend);
  box.addEventListener("pointermove", (event) => {
    const [{ trend }, time] = [state.overview, timeAt(event)];
    const i = Math.min(Math.floor(time / trend.step), trend.V.length - 1);
    const rate =
      trend.median[i] === null
        ? "no rate"
        : `${number(trend.median[i])} a minute (${number(trend.min[i])} to ${number(trend.max[i])})`;
    $("#readout").textContent =
      `${clock(time)} · ${rate} · ${trend.V[i]} V and ${trend.S[i]} S in ${number(trend.step)} s`;
  });
  box.on("plotly_doubleclick", () =>
    Plotly.relayout(box, { "xaxis.range": [0, state.overview.seconds] }),
  );
  box.on("plotly_relayout", (change) => {
    const { tickvals, ticktext } = axis(box.layout.xaxis.range);
    if (!change["xaxis.tickvals"])
      Plotly.relayout(box, { "xaxis.tickvals": tickvals, "xaxis.ticktext": ticktext });
    markPlace();
  });
}

// A plain box over the plot, so that a jump does not redraw it.
export function markPlace() {
  if (!box.layout) return;
  const [{ l, r }, [start, end]] = [box.layout.margin, box.layout.xaxis.range];
  const [left, right] = [state.start, state.start + state.width].map(
    (time) => `(100% - ${l + r}px) * ${clamp((time - start) / (end - start), 0, 1)}`,
  );
  Object.assign($("#here").style, {
    left: `calc(${l}px + ${left})`,
    width: `calc(${right} - ${left})`,
  });
}
