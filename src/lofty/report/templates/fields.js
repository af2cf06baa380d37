// Each field at the sliders' point: along its lines, or as a map. Its card joins the explorer's charts.

const charts = document.getElementById("explorer-charts");

// Values that go line after line, as a list of [position, value] for each line.
function alongLines(lines, values) {
  let at = 0;
  return lines.map((line) => line.map((position) => [position, values[at++]]));
}

function drawLines(svg, field, point, [mean, least, most, cheap]) {
  const up = Axis.around(field, field.range), positions = field.lines.flat();
  if (field.inverted) up.share = (value) => 1 - Axis.prototype.share.call(up, value);
  const chart = new Chart(svg, Axis.around({ name: field.axes[0] }, positions), up);
  const [lower, upper] = [least, most].map((end) => alongLines(field.lines, end));
  lower.forEach((line, at) => chart.band(line, upper[at]));
  for (const line of alongLines(field.cheapLines, cheap)) chart.line(line, "cheap0");
  for (const line of alongLines(field.lines, mean)) chart.line(line, "expensive");
  const run = field.runs.find((run) => run.point.every((value, at) => Math.abs(value - point[at]) <= 1e-8 * Math.abs(value)));
  for (const dot of run ? alongLines(field.lines, run.values).flat() : []) chart.dot(dot, "run", 2.5);
}

function drawMap(svg, field, _, [mean]) {
  const chart = new Chart(svg, ...field.axes.map((name, at) => Axis.around({ name }, field.places.map((place) => place[at]))));
  const [least, most] = field.range;
  field.places.forEach((place, at) => {
    const share = Math.min(Math.max((mean[at] - least) / (most - least || 1), 0), 1);
    chart.dot(place, "", 4)?.setAttribute("color", `hsl(${240 * (1 - share)} 70% 50%)`);
  });
}

if (charts) {
  const first = charts.firstElementChild;
  sectionData("fields").forEach((field, at) => {
    const card = document.getElementById(`field-card-${at}`), svg = document.getElementById(`field-${at}`);
    const curves = evaluator(field.form), draw = field.lines.length ? drawLines : drawMap;
    card.hidden = false;
    charts.insertBefore(card, first);
    document.addEventListener("lofty:move", ({ detail }) => draw(svg, field, detail, curves(detail)));
  });
}
