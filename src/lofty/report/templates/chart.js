// Small SVG charts. Names only ever become text nodes, so nothing in them is read as markup.

function sectionData(name) {
  return JSON.parse(document.getElementById(`${name}-data`).textContent);
}

function drawn(parent, tag, attributes = {}, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

function written(value, digits = 5) {
  const rounded = Number(value.toPrecision(digits)), size = Math.abs(rounded);
  const plain = String(rounded), short = rounded.toExponential().replace("e+", "e");
  return size && (size >= 1e5 || size < 1e-4) && short.length < plain.length ? short : plain;
}

// A value and the ends of its interval, all to the second digit of half its width.
function writtenWithInterval(value, lower, upper, log) {
  const size = Math.max(Math.abs(lower), Math.abs(upper)), half = (upper - lower) / 2;
  if (!(half > 1e-12 * size)) return [value, lower, upper].map((each) => written(each, 12));
  // Over decades, the lower end may be far smaller than the width.
  const last = Math.floor(Math.log10(log && lower > 0 ? Math.min(half, lower) : half)) - 1;
  const power = size < 1e-4 || last > 4 ? Math.floor(Math.log10(size)) : 0;
  return [value, lower, upper].map((each) => {
    const rounded = Math.round(each / 10 ** last) * 10 ** (last - power) + 0;
    return rounded.toFixed(Math.min(Math.max(power - last, 0), 100)) + (power ? `e${power}` : "");
  });
}

// The name, range and scale of an axis. With the `labels` of choices, its values are their positions.
class Axis {
  constructor({ name, lower, upper, log = false, labels = [] }) {
    const room = labels.length ? 0.5 : 0;
    Object.assign(this, { name, lower: lower - room, upper: upper + room, log, labels });
  }

  // An axis that holds all the values, with a margin.
  static around({ name, log }, values) {
    const known = values.filter((value) => Number.isFinite(value) && (!log || value > 0));
    const lower = known.reduce((a, b) => Math.min(a, b), Infinity), upper = known.reduce((a, b) => Math.max(a, b), -Infinity);
    const room = upper - lower > 1e-9 * Math.abs(upper) ? 0 : 0.1 * Math.abs(upper) || 1;
    const tight = new Axis({ name, log, lower: lower - room, upper: upper + room });
    return new Axis({ name, log, lower: tight.value(-0.05), upper: tight.value(1.05) });
  }

  share(value) {
    if (!this.log) return (value - this.lower) / (this.upper - this.lower);
    return value > 0 ? Math.log(value / this.lower) / Math.log(this.upper / this.lower) : -1;
  }

  value(share) {
    return this.log ? this.lower * (this.upper / this.lower) ** share : this.lower + share * (this.upper - this.lower);
  }

  // Round values, as [value, label].
  ticks(most = 5) {
    if (this.labels.length) return [...this.labels.entries()];
    const within = (value) => Math.abs(this.share(value) - 0.5) < 0.5 + 1e-9;
    let values;
    if (this.log && this.upper > 6 * this.lower) {
      const first = Math.floor(Math.log10(this.lower)), decades = Math.ceil(Math.log10(this.upper)) - first + 1;
      const powers = Array.from({ length: decades }, (_, at) => 10 ** (first + at));
      const sets = [[1, 1.5, 2, 3, 5, 7], [1, 2, 5], [1, 3], [1]].map((set) => powers.flatMap((power) => set.map((each) => each * power)).filter(within));
      values = sets.find((set) => set.length <= most + 1) ?? sets.at(-1).filter((_, at) => at % Math.ceil(decades / most) === 0);
    } else {
      const least = (this.upper - this.lower) / most, power = 10 ** Math.floor(Math.log10(least));
      const step = [1, 2, 2.5, 5, 10].map((each) => each * power).find((each) => each >= least);
      values = Array.from({ length: most + 2 }, (_, at) => (Math.floor(this.lower / step) + at) * step).filter(within);
    }
    return values.map((value) => [value, written(value, 12)]);
  }
}

// Names that are alike often differ at their ends, so the middle goes.
function shortened(text, longest) {
  const kept = Math.max(Math.floor(longest / 2), 2);
  return text.length > 2 * kept + 1 ? `${text.slice(0, kept)}…${text.slice(-kept)}` : text;
}

const LETTER = 6.5, LINE = 15;
const widest = (ticks) => LETTER * Math.max(...ticks.map(([, label]) => label.length));

// Redraws an <svg> at its present size. Points are [across, up], in the axes' units, and `kind` is a CSS class.
class Chart {
  constructor(svg, across, up, rightMargin = 14) {
    const { width } = svg.getBoundingClientRect();
    const ticks = up.ticks(), left = Math.max(54, 26 + widest(ticks)), top = 8;
    Object.assign(this, { svg, across, up, left, top, width: Math.max(width - left - rightMargin, 1) });
    // Numbers that would overprint are fewer. Names are slanted, in a taller chart, and thinned out if they still would.
    const fits = (marks) => (widest(marks) + 4) * marks.length <= this.width;
    const marks = [this.width < 260 ? 4 : 6, 3].map((most) => across.ticks(most)).find(fits) ?? across.ticks(2);
    const pitch = this.width / marks.length, slanted = !fits(marks), below = slanted ? 0.75 * widest(marks) : 0;
    svg.style.setProperty("--below", `${below}px`);
    const { height } = svg.getBoundingClientRect();
    this.height = Math.max(height - top - 40 - below, 1);
    svg.replaceChildren();
    svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
    const bottom = top + this.height;
    marks.forEach(([value, label], at) => {
      const x = left + this.x(value), y = bottom + (slanted ? 11 : 15);
      drawn(svg, "path", { class: "grid", d: `M${x} ${top}V${bottom}` });
      if (slanted && at % Math.ceil(LINE / pitch)) return;
      const placing = slanted ? { "text-anchor": "end", transform: `rotate(-50 ${x} ${y})` } : { "text-anchor": "middle" };
      drawn(svg, "text", { class: "mark", x, y, ...placing }, label);
    });
    for (const [value, label] of ticks) {
      const y = top + this.y(value);
      drawn(svg, "path", { class: "grid", d: `M${left} ${y}h${this.width}` });
      drawn(svg, "text", { x: left - 6, y: y + 4, "text-anchor": "end" }, label);
    }
    const title = (axis, room) => shortened(axis.name, room / 8) + (axis.log ? " (log)" : "");
    drawn(svg, "text", { class: "title", x: left + this.width / 2, y: bottom + below + 33 }, title(across, this.width));
    drawn(svg, "text", { class: "title", transform: `translate(12 ${top + this.height / 2}) rotate(-90)` }, title(up, this.height));
    this.area = drawn(svg, "svg", { x: left, y: top, width: this.width, height: this.height });
  }

  x(value) { return this.width * this.across.share(value); }
  y(value) { return this.height * (1 - this.up.share(value)); }

  path(points) {
    const known = points.filter((point) => point.every(Number.isFinite));
    return known.map(([x, y], at) => `${at ? "L" : "M"}${this.x(x).toFixed(1)} ${this.y(y).toFixed(1)}`).join("");
  }

  line(points, kind) { return drawn(this.area, "path", { class: `line ${kind}`, d: this.path(points) }); }
  band(lower, upper) { return drawn(this.area, "path", { class: "band", d: this.path([...lower, ...[...upper].reverse()]) }); }

  // A dot on the edge of the chart is drawn whole.
  dot([x, y], kind, radius = 3) {
    if (![this.across.share(x ?? NaN), this.up.share(y ?? NaN)].every((share) => Math.abs(share - 0.5) < 0.51)) return null;
    return drawn(this.svg, "circle", { class: `dot ${kind}`, cx: this.left + this.x(x), cy: this.top + this.y(y), r: radius });
  }

  // The point under the pointer.
  at(event) {
    const box = this.svg.getBoundingClientRect();
    const shares = [(event.clientX - box.left - this.left) / this.width, 1 - (event.clientY - box.top - this.top) / this.height];
    return [this.across.value(shares[0]), this.up.value(shares[1])];
  }

  // Filled contours of grid[column][row], at xs[column] and ys[row], with a scale in the right margin.
  contours(xs, ys, grid, output) {
    const scale = Axis.around(output, grid.flat()), levels = [[scale.lower, ""], ...scale.ticks(10)];
    const right = this.left + this.width + 8, step = this.height / levels.length;
    levels.forEach(([level, label], at) => {
      let d = "";
      for (let i = 1; i < xs.length; i++) {
        for (let j = 1; j < ys.length; j++) {
          const corners = [[i - 1, j - 1], [i, j - 1], [i, j], [i - 1, j]];
          d += this.path(above(corners.map(([a, b]) => [xs[a], ys[b], at ? grid[a][b] - level : 1])));
        }
      }
      const share = at / Math.max(levels.length - 1, 1), fill = `hsl(${70 + 150 * share} ${75 - 20 * share}% ${90 - 56 * share}%)`;
      const y = this.top + this.height - at * step;
      drawn(this.area, "path", { class: "level", d, fill });
      drawn(this.svg, "rect", { x: right, y: y - step, width: 10, height: step + 0.5, fill });
      drawn(this.svg, "text", { x: right + 14, y: y + 4 }, label);
    });
  }
}

// The part of a cell, whose corners are [x, y, height], in which the height is 0 or more.
function above(corners) {
  return corners.flatMap(([x, y, height], at) => {
    const [nextX, nextY, next] = corners[(at + 1) % corners.length], share = height / (height - next);
    const crossing = height >= 0 === next >= 0 ? [] : [[x + share * (nextX - x), y + share * (nextY - y)]];
    return height >= 0 ? [[x, y], ...crossing] : crossing;
  });
}
