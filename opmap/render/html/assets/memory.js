// The chart of memory in use over the run, and the details of its peak.

const CHART_HEIGHT = 44;

const peakChoice = () => data.memory && choice("peak", { peak: 1 }, data.memory.steps[data.memory.peak].indices);

/** A title and the columns below it, as `describe` gives them. The parts add up to the pool. */
function describePeak() {
  const { pool, where, total: whole, parts } = data.memory;
  const row = ({ bytes, name, operator }) => [
    `${size(bytes)} (${percent(bytes, whole)})`,
    operator === null ? name : linkTo({ op: operators[operator].key }, name),
  ];
  return [
    el("span", el("b", `${pool} peaks`), ` at ${where}, with ${size(whole)}`),
    [facts("What fills it, by the compiler", parts.map(row))],
  ];
}

function memoryChart(choose) {
  if (!data.memory) return { show() {} };
  const { pool, steps, peak, where, total: whole } = data.memory;
  const most = steps[peak].bytes;
  const summary = `${size(most)}${most < whole ? ` of ${size(whole)}` : ""} at ${where}`;
  const caption = el("p", el("b", `${pool} over the run`), el("span.dim", ", peak "), linkTo({ peak: 1 }, summary));
  const svg = el("svg.chart", { role: "img", height: CHART_HEIGHT, "aria-label": `${pool} in use. Peak: ${summary}` });
  const frame = el("div", svg);
  const axis = el("div.axis", el("span", size(most)), el("span", "0"));
  $("picture").append(el("div", { id: "memory" }, caption, steps.length > 1 && [axis, frame]));
  let columns = [];

  /** Steps that are too narrow share a column, which shows the highest, so that no peak is lost. */
  function divide(width) {
    const number = Math.min(steps.length, Math.max(1, Math.floor(width / NARROWEST_COLUMN)));
    const edge = (place, length) => Math.round((place * length) / number);
    return Array.from({ length: number }, (_, place) => {
      const own = steps.slice(edge(place, steps.length), edge(place + 1, steps.length));
      const step = own.reduce((highest, other) => (other.bytes > highest.bytes ? other : highest));
      return { own, step, left: edge(place, width), right: edge(place + 1, width) };
    });
  }

  function draw() {
    columns = divide(svg.getBoundingClientRect().width);
    const paths = new Map();
    for (const { own, step, left, right } of columns) {
      const end = right - left > 4 ? right - 1 : right;
      const block = (top, tall) => `M${left} ${top}H${end}v${tall}H${left}z`;
      const tall = Math.ceil((CHART_HEIGHT * step.bytes) / (most || 1));
      const colour = step.indices.length > 0 ? `.t${operators[step.indices[0]].target}` : "";
      const isDimmed = step.indices.length > 0 && !own.some(({ indices }) => anyShown(indices));
      addTo(paths, colour + (isDimmed ? ".dimmed" : ""), block(CHART_HEIGHT - tall, tall));
      if (own.some(({ indices }) => indices.some(isChosen))) addTo(paths, ".marks", block(CHART_HEIGHT + 2, 3));
    }
    svg.replaceChildren(...[...paths].map(([kind, blocks]) => el(`path${kind}`, { d: blocks.join("") })));
  }

  function stepAt(event) {
    const x = event.clientX - svg.getBoundingClientRect().left;
    return (columns.find((column) => x < column.right) ?? columns.at(-1)).step;
  }

  svg.addEventListener("click", (event) => {
    const step = stepAt(event);
    if (step === steps[peak]) choose(peakChoice());
    else if (step.indices.length > 0) choose(operatorChoice(step.indices[0]));
  });
  svg.addEventListener("pointermove", (event) => {
    const { bytes, indices } = stepAt(event);
    const names = indices.slice(0, 4).map((index) => `${operators[index].id} ${operators[index].op}`);
    frame.title = printable([size(bytes), ...names].join(", ") + (indices.length > 4 ? ", ..." : ""));
  });
  new ResizeObserver(draw).observe(frame);
  return { show: draw };
}
