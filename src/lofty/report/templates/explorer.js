// The sliders, and the charts that they move. Each move is announced to other sections as a "lofty:move"
// event on the document, whose `detail` is the point.

const { inputs, outputs, levels, start, sliced, form } = sectionData("explorer");
const POINTS_IN_A_LINE = 49, POINTS_IN_A_CONTOUR = 29, ON_THE_SLICE = 0.01, QUICK_MS = 80;
const byId = (id) => document.getElementById(id);
const point = [...start], axes = inputs.map((input) => new Axis(input)), expensive = levels.at(-1);
const everything = evaluator(form), meanOnly = evaluator(form, [0]);
const colour = (level) => (level === expensive ? "expensive" : `cheap${levels.indexOf(level) % 3}`);
const result = (row, output) => row[inputs.length + output];

// The nearest value that an input can take, with no more digits than a slider can tell apart.
function settable(at, value, round) {
  const { lower, upper, log, stops, step } = inputs[at];
  if (stops.length) return stops.reduce((a, b) => (Math.abs(b - value) < Math.abs(a - value) ? b : a));
  const finest = step || (round && 10 ** Math.floor(Math.log10((log ? Math.abs(value) || 1 : upper - lower) / 200)));
  const origin = step ? lower : 0;
  if (finest && lower < value && value < upper) value = Number((origin + Math.round((value - origin) / finest) * finest).toPrecision(12));
  return Math.min(Math.max(value, lower), upper);
}

// A slider counts an input's stops, or follows its logarithm, or else is in the input's own units.
function position(at, value) {
  const { log, stops } = inputs[at];
  return stops.length ? stops.indexOf(settable(at, value)) : log ? Math.log10(value) : value;
}

// What a typed number may mean. A comma may be a decimal point, or may group thousands.
function meanings(text) {
  const plain = text.normalize("NFKC").replace(/[\u2010-\u2015\u2212]/g, "-").trim().replace(/(?<=\d)[\s'’](?=\d{3}(?!\d))/g, "");
  const spellings = [plain.replace(",", ".")];
  if (/^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$/.test(plain)) spellings.push(plain.replaceAll(",", ""));
  if (/^[-+]?[1-9]\d{0,2}((\.\d{3})+,\d*|(\.\d{3}){2,})$/.test(plain)) spellings.push(plain.replaceAll(".", "").replace(",", "."));
  return spellings.filter((each) => /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(each)).map(Number);
}

// Moves to a typed number, or stays and says why.
function enter(at, text) {
  const { lower, upper } = inputs[at], all = meanings(text), within = all.filter((value) => lower <= value && value <= upper);
  let remark = "";
  if (!all.length) remark = `“${text}” is not a number.`;
  else if (within.length > 1) remark = `“${text}” could be ${within.join(" or ")}.`;
  else if (!within.length) remark = `The range is ${written(lower, 12)} to ${written(upper, 12)}.`;
  const [value] = within.length ? within : all;
  move((within.length || all.length) === 1 ? { [at]: settable(at, value) } : {});
  byId(`remark-${at}`).textContent = remark;
}

function connect(at) {
  const { lower, upper, log, stops, step } = inputs[at], slider = byId(`slider-${at}`), box = byId(`input-${at}`);
  box?.addEventListener("change", () => (slider ? enter(at, box.value) : move({ [at]: Number(box.value) })));
  if (!slider) return;
  Object.assign(slider, { min: position(at, lower), max: position(at, upper), step: stops.length ? 1 : "any" });
  const slide = (place) => move({ [at]: stops.length ? stops[place] ?? point[at] : settable(at, log ? 10 ** place : place, true) });
  slider.addEventListener("input", () => slide(Number(slider.value)));
  // An arrow key moves by one stop, or by a hundredth of the range.
  const listen = (control, signs) => control.addEventListener("keydown", (event) => {
    if (!signs[event.key]) return;
    event.preventDefault();
    if (box.value !== String(point[at])) enter(at, box.value);
    const stride = stops.length ? 1 : Math.max((slider.max - slider.min) / 100, log ? Math.log10(1 + step / point[at]) : step);
    slide(position(at, point[at]) + signs[event.key] * stride);
  });
  listen(box, { ArrowUp: 1, ArrowDown: -1 });
  listen(slider, { ArrowRight: 1, ArrowUp: 1, ArrowLeft: -1, ArrowDown: -1 });
}

let waiting, lastMs = 0;

function move(changes) {
  Object.assign(point, changes);
  point.forEach((value, at) => {
    const slider = byId(`slider-${at}`), box = byId(`input-${at}`);
    if (box) box.value = value;
    if (!slider) return;
    slider.value = position(at, value);
    slider.setAttribute("aria-valuetext", written(value, 12));
    box.setAttribute("aria-valuenow", value);
    byId(`remark-${at}`).textContent = "";
  });
  const [mean, lower, upper] = everything(point);
  outputs.forEach(({ log }, at) => {
    const [value, ...ends] = writtenWithInterval(mean[at], lower[at], upper[at], log);
    byId(`output-${at}`).textContent = value;
    byId(`interval-${at}`).textContent = ends.join(" to ");
  });
  redrawSoon();
}

// The numbers follow at once. The charts of a large model wait until the slider rests.
function redrawSoon() {
  clearTimeout(waiting);
  waiting = setTimeout(() => {
    const began = performance.now(), here = everything(point);
    drawSlices(here);
    if (byId("contour")) drawContour();
    if (byId("polar")) drawPolar(here);
    document.dispatchEvent(new CustomEvent("lofty:move", { detail: [...point] }));
    lastMs = performance.now() - began;
  }, lastMs < QUICK_MS ? 0 : 150);
}

function spaced(at, count) {
  return inputs[at].stops.length && inputs[at].stops.length <= count
    ? inputs[at].stops
    : Array.from({ length: count }, (_, place) => axes[at].value(place / (count - 1)));
}

// A line or plane along some inputs is worked out again only when another input has moved.
const remembered = new Map();

function through(free, work) {
  const held = String(point.filter((_, at) => !free.includes(at))), key = String(free);
  if (remembered.get(key)?.held !== held) remembered.set(key, { held, values: work() });
  return remembered.get(key).values;
}

const moved = (changes) => Object.assign([...point], changes);
const line = (at) => through([at], () => spaced(at, POINTS_IN_A_LINE).map((x) => [x, everything(moved({ [at]: x }))]));

function liesOn(row, free) {
  const near = (at) => Math.abs(axes[at].share(row[at]) - axes[at].share(point[at])) <= ON_THE_SLICE;
  return inputs.every(({ lower, upper }, at) => free.includes(at) || row[at] === null || lower === upper || near(at));
}

// A level's prediction of an output, from the form's results. NaN if the level lacks the output.
function predicted(results, level, output) {
  return results[level === expensive ? 0 : 3 + levels.indexOf(level)][level.outputs.indexOf(output)] ?? NaN;
}

function drawSlices(here) {
  outputs.forEach((output, row) => {
    // One scale for all the slices of an output, so that an input that hardly matters looks flat.
    const means = sliced.flatMap((at) => line(at).flatMap(([, results]) => levels.map((level) => predicted(results, level, row))));
    const up = Axis.around(output, [...means, here[1][row], here[2][row], ...expensive.rows.map((run) => result(run, row))]);
    for (const at of sliced) {
      const svg = byId(`slice-${row}-${at}`), chart = new Chart(svg, axes[at], up);
      const [lower, upper] = [1, 2].map((end) => line(at).map(([x, results]) => [x, results[end][row]]));
      // Nothing lies between two choices, so each gets a short level stroke.
      const pieces = (points) => (inputs[at].choices.length ? points.map(([x, y]) => [[x - 0.3, y], [x + 0.3, y]]) : [points]);
      pieces(lower).forEach((piece, place) => chart.band(piece, pieces(upper)[place]));
      for (const level of levels) {
        for (const piece of pieces(line(at).map(([x, results]) => [x, predicted(results, level, row)]))) chart.line(piece, colour(level));
        for (const run of level.rows) if (liesOn(run, [at])) chart.dot([run[at], result(run, row)], colour(level), level === expensive ? 3 : 2);
      }
      chart.dot([point[at], here[0][row]], "here", 5);
      svg.onclick = (event) => move({ [at]: settable(at, chart.at(event)[0], true) });
    }
  });
}

const chosen = (...ids) => ids.map((id) => Number(byId(id).value));

function drawContour() {
  const [output, across, up] = chosen("contour-output", "contour-across", "contour-up");
  const xs = spaced(across, POINTS_IN_A_CONTOUR), ys = spaced(up, POINTS_IN_A_CONTOUR);
  const plane = through([across, up], () => xs.map((x) => ys.map((y) => meanOnly(moved({ [across]: x, [up]: y }))[0])));
  const chart = new Chart(byId("contour"), axes[across], axes[up], 76);
  chart.contours(xs, ys, plane.map((column) => column.map((mean) => mean[output])), outputs[output]);
  for (const run of expensive.rows) {
    const dot = chart.dot([run[across], run[up]], liesOn(run, [across, up]) ? "run" : "run off", expensive.rows.length > 150 ? 2 : 3.5);
    if (!dot || result(run, output) === null) continue;
    drawn(dot, "title", {}, `${outputs[output].name} = ${written(result(run, output), 10)}`);
    dot.onclick = (event) => {
      event.stopPropagation();
      move(point.map((value, at) => run[at] ?? value));
    };
  }
  chart.dot([point[across], point[up]], "here", 5);
  chart.svg.onclick = (event) => {
    const [x, y] = chart.at(event);
    move({ [across]: settable(across, x, true), [up]: settable(up, y, true) });
  };
}

function drawPolar(here) {
  const [across, up, along] = chosen("polar-across", "polar-up", "polar-along");
  const curve = (level) => line(along).map(([, results]) => [predicted(results, level, across), predicted(results, level, up)]);
  const runs = (level) => level.rows.filter((run) => liesOn(run, [along])).map((run) => [result(run, across), result(run, up)]);
  const all = [...levels.flatMap(curve), ...runs(expensive), ...[1, 2].map((end) => [here[end][across], here[end][up]])];
  const chart = new Chart(byId("polar"), ...[across, up].map((output, side) => Axis.around(outputs[output], all.map((pair) => pair[side]))));
  const crossed = line(along).map(([, results]) => results).filter((_, place, { length }) => length < 20 || place % 4 === 0);
  for (const [mean, lower, upper] of [...crossed, here]) {
    chart.line([[lower[across], mean[up]], [upper[across], mean[up]]], "bar");
    chart.line([[mean[across], lower[up]], [mean[across], upper[up]]], "bar");
  }
  for (const level of levels) {
    chart.line(curve(level), colour(level));
    for (const run of runs(level)) chart.dot(run, colour(level), level === expensive ? 3 : 2);
  }
  chart.dot([here[0][across], here[0][up]], "here", 5);
}

// Choosing for one side of the contour the input that the other side has makes them change places.
function keepApart(sides) {
  let before = sides.map((side) => side.value);
  sides.forEach((side, at) => side.addEventListener("change", () => {
    if (side.value === sides[1 - at].value) sides[1 - at].value = before[at];
    before = sides.map((each) => each.value);
  }));
}

byId("explorer").hidden = false;
inputs.forEach((_, at) => connect(at));
if (byId("contour")) keepApart([byId("contour-across"), byId("contour-up")]);
byId("explorer-charts").addEventListener("change", redrawSoon);
byId("explorer-reset").addEventListener("click", () => move(start));
for (const cell of document.querySelectorAll(".go")) cell.hidden = false;
for (const button of document.querySelectorAll("[data-point]")) {
  button.addEventListener("click", () => {
    move(JSON.parse(button.dataset.point));
    byId("explorer").scrollIntoView();
  });
}
addEventListener("resize", redrawSoon);
move({});
