// Runs a standard form (lofty/export/form.py), as packed by script.py.

const OPERATIONS = {
  // An argument with one entry is read with a stride of 0.
  add(y, a, p, b, q) { for (let i = 0; i < y.length; i++) y[i] = a[i * p] + b[i * q]; },
  subtract(y, a, p, b, q) { for (let i = 0; i < y.length; i++) y[i] = a[i * p] - b[i * q]; },
  multiply(y, a, p, b, q) { for (let i = 0; i < y.length; i++) y[i] = a[i * p] * b[i * q]; },
  divide(y, a, p, b, q) { for (let i = 0; i < y.length; i++) y[i] = a[i * p] / b[i * q]; },
  less(y, a, p, b, q) { for (let i = 0; i < y.length; i++) y[i] = a[i * p] < b[i * q] ? 1 : 0; },
  where(y, a, p, b, q, c, r) { for (let i = 0; i < y.length; i++) y[i] = a[i * p] ? b[i * q] : c[i * r]; },
  exp(y, a) { for (let i = 0; i < y.length; i++) y[i] = Math.exp(a[i]); },
  expm1(y, a) { for (let i = 0; i < y.length; i++) y[i] = Math.expm1(a[i]); },
  log(y, a) { for (let i = 0; i < y.length; i++) y[i] = Math.log(a[i]); },
  log1p(y, a) { for (let i = 0; i < y.length; i++) y[i] = Math.log1p(a[i]); },
  sqrt(y, a) { for (let i = 0; i < y.length; i++) y[i] = Math.sqrt(a[i]); },
  tanh(y, a) { for (let i = 0; i < y.length; i++) y[i] = Math.tanh(a[i]); },
  sort(y, a) { y.set(a); y.sort(); },
  interp(y, x, p, xs, q, ys) {
    for (let i = 0; i < y.length; i++) {
      let below = -1, above = xs.length;
      while (above - below > 1) {
        const middle = (below + above) >> 1;
        if (xs[middle] <= x[i]) below = middle;
        else above = middle;
      }
      const share = (x[i] - xs[below]) / (xs[above] - xs[below]);
      y[i] = below < 0 ? ys[0] : above === xs.length ? ys[below] : ys[below] + share * (ys[above] - ys[below]);
    }
  },
};

function take(y, a, places) {
  for (let i = 0; i < y.length; i++) y[i] = a[places[i]];
}

function join(y, parts) {
  let start = 0;
  for (const part of parts) {
    y.set(part, start);
    start += part.length;
  }
}

// `table` holds each column of each matrix in turn, between two rows: `spans` lists all the first, then all the second.
function product(y, a, spans, table, batches, inner, columns) {
  const rows = y.length / columns / batches;
  for (let column = 0, start = 0; column < batches * columns; column++) {
    const first = spans[column], count = spans[batches * columns + column] - first;
    const batch = (column / columns) | 0;
    for (let row = batch * rows; row < (batch + 1) * rows; row++) {
      let total = 0;
      for (let k = 0, at = row * inner + first; k < count; k++) total += a[at + k] * table[start + k];
      y[(row - batch) * columns + column] = total;
    }
    start += count;
  }
}

// Numbers from base64, which holds only the leading `length` of each one's 8 bytes.
function reals(text, length) {
  const letters = atob(text), bytes = new Uint8Array((letters.length / length) * 8);
  for (let at = 0; at < letters.length; at++) bytes[at + (8 - length) * (1 + Math.floor(at / length))] = letters.charCodeAt(at);
  return new Float64Array(bytes.buffer);
}

// Whole numbers from their differences, which are listed as a difference and how often it comes.
function wholes(runs) {
  const values = [];
  for (let at = 0, value = 0; at < runs.length; at += 2) {
    for (let count = runs[at + 1]; count; count--) values.push((value += runs[at]));
  }
  return Int32Array.from(values);
}

// A function from a point to the form's results at the positions `wanted`: by default, all of them.
function evaluator(form, wanted = [...form.results.keys()]) {
  form.unpacked ??= form.tables.map(([shape, runs, length, text]) => [shape, wholes(runs), reals(text, length)]);
  const results = wanted.map((at) => form.results[at]);
  const needed = new Set([0, ...results]);
  for (let at = form.steps.length - 1; at > 0; at--) {
    if (needed.has(at)) form.steps[at][2].forEach((earlier) => needed.add(earlier));
  }
  const values = [], actions = [];
  form.steps.forEach(([operation, size, positions, table], at) => {
    if (!needed.has(at)) return;
    const [shape, whole, real] = form.unpacked[table];
    const y = (values[at] = operation === "constant" ? real : new Float64Array(size));
    const parts = positions.map((earlier) => values[earlier]);
    if (operation === "take") actions.push(take.bind(null, y, parts[0], whole));
    else if (operation === "join") actions.push(join.bind(null, y, parts));
    else if (operation === "product") actions.push(product.bind(null, y, parts[0], whole, real, ...shape));
    else if (parts.length) actions.push(OPERATIONS[operation].bind(null, y, ...parts.flatMap((part) => [part, part.length > 1 ? 1 : 0])));
  });
  return (x) => {
    values[0].set(x);
    for (const action of actions) action();
    return results.map((at) => values[at].slice());
  };
}
