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

// `table` holds each column of each matrix in turn, between the two rows that `spans` gives for it, if any.
function product(y, a, spans, table, batches, inner, columns) {
  const rows = y.length / columns / batches;
  for (let column = 0, start = 0; column < batches * columns; column++) {
    const first = spans.length && spans[2 * column], count = spans.length ? spans[2 * column + 1] - first : inner;
    const batch = (column / columns) | 0;
    for (let row = batch * rows; row < (batch + 1) * rows; row++) {
      let total = 0;
      for (let k = 0, at = row * inner + first; k < count; k++) total += a[at + k] * table[start + k];
      y[(row - batch) * columns + column] = total;
    }
    start += count;
  }
}

// Bytes from base64, which holds only the leading `length` of each 8.
function decoded(text, length = 8) {
  const letters = atob(text), bytes = new Uint8Array((letters.length / length) * 8);
  for (let at = 0; at < letters.length; at++) bytes[at + (8 - length) * (1 + Math.floor(at / length))] = letters.charCodeAt(at);
  return bytes.buffer;
}

// A function from a point to the form's results at the positions `wanted`: by default, all of them.
function evaluator(form, wanted = [...form.results.keys()]) {
  const results = wanted.map((at) => form.results[at]);
  const needed = new Set([0, ...results]);
  for (let at = form.steps.length - 1; at > 0; at--) {
    if (needed.has(at)) form.steps[at][2].forEach((earlier) => needed.add(earlier));
  }
  const values = [], actions = [];
  form.steps.forEach(([operation, size, positions, shape, length, ...texts], at) => {
    if (!needed.has(at)) return;
    const whole = new Int32Array(decoded(texts[0])), real = new Float64Array(decoded(texts[1], length));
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
