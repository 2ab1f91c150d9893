// Lists what is wrong with the layout of each report in the page's frames.

function cornersOf(text) {
  const box = text.getBBox(), matrix = text.getScreenCTM();
  // A box spans the whole line, and its letters about the middle three quarters.
  const top = box.y + box.height / 8, bottom = box.y + box.height * 7 / 8;
  return [[box.x, top], [box.x + box.width, top], [box.x + box.width, bottom], [box.x, bottom]]
    .map(([x, y]) => new DOMPoint(x, y).matrixTransform(matrix));
}

function cornersIn({left, right, top, bottom, height}) {
  const upper = top + height / 8, lower = bottom - height / 8;
  return [[left + 1, upper], [right - 1, upper], [right - 1, lower], [left + 1, lower]]
    .map(([x, y]) => ({x, y}));
}

// Two rectangles, at any angle, are apart if the direction of some side separates them.
function overlap(one, other) {
  return ![one, other].some(shape => [0, 1].some(side => {
    const dx = shape[side + 1].x - shape[side].x, dy = shape[side + 1].y - shape[side].y;
    const [a, b] = [one, other].map(corners => corners.map(({x, y}) => x * dx + y * dy));
    return Math.max(...a) <= Math.min(...b) || Math.max(...b) <= Math.min(...a);
  }));
}

function* overlaps(labels) {
  const spans = labels.map(label => {
    const heights = label.corners.map(corner => corner.y);
    return {...label, top: Math.min(...heights), bottom: Math.max(...heights)};
  }).sort((a, b) => a.top - b.top);
  for (const [i, one] of spans.entries())
    for (let j = i + 1; j < spans.length && spans[j].top < one.bottom; j++)
      if (overlap(one.corners, spans[j].corners)) yield `overlap: ${one.text} | ${spans[j].text}`;
}

function isWithin(corners, {left, right, top, bottom}) {
  return corners.every(({x, y}) => x >= left - 1 && x <= right + 1 && y >= top - 1 && y <= bottom + 1);
}

function* faultsOfText(page, width) {
  if (page.documentElement.scrollWidth > width) yield "cut off: the page";
  const labels = [], walker = page.createTreeWalker(page.body, NodeFilter.SHOW_TEXT);
  for (let node; (node = walker.nextNode());) {
    const holder = node.parentElement.closest("td, th, pre, figcaption, body");
    for (const word of node.data.matchAll(/\S+/g)) {
      const range = page.createRange();
      range.setStart(node, word.index);
      range.setEnd(node, word.index + word[0].length);
      const pieces = [...range.getClientRects()].filter(piece => piece.width > 2).map(cornersIn);
      if (pieces.length > 1 && /^[\d.,]+$/.test(word[0])) yield `broken: ${word[0]}`;
      for (const corners of pieces) {
        if (!isWithin(corners, holder.getBoundingClientRect()) || corners[1].x > width)
          yield `cut off: ${word[0]}`;
        labels.push({text: word[0], corners});
      }
    }
  }
  yield* overlaps(labels);
}

// No script can see into an image, so a copy is drawn in this page at the same size.
function* faultsOfPlot(image, drawn) {
  const bytes = Uint8Array.from(atob(image.src.split(",")[1]), letter => letter.charCodeAt(0));
  const parsed = new DOMParser().parseFromString(new TextDecoder().decode(bytes), "image/svg+xml");
  const plot = document.body.appendChild(parsed.documentElement);
  plot.setAttribute("width", image.width);
  plot.setAttribute("height", image.height);
  const texts = [...plot.querySelectorAll("text")].filter(text => text.textContent.trim());
  const labels = texts.map(text => ({text: text.textContent, corners: cornersOf(text)}));
  for (const {text, corners} of labels)
    if (!isWithin(corners, plot.getBoundingClientRect())) yield `cut off in a plot: ${text}`;
  yield* overlaps(labels);
  const scale = image.width / plot.viewBox.baseVal.width;
  for (const text of texts)
    if (scale * parseFloat(getComputedStyle(text).fontSize) < 8) yield `tiny: ${text.textContent}`;
  const said = group => [...group.querySelectorAll("text")].map(text => text.textContent).join("");
  for (const list of plot.querySelectorAll('[id^="matplotlib.axis"], [id^="legend"]')) {
    const names = [...list.querySelectorAll('[id^="text_"]')].map(said).filter(Boolean);
    // A month's name comes round again each year.
    const repeated = names.filter((name, i) => name.length > 3 && names.indexOf(name) < i);
    yield* repeated.map(name => `twice: ${name}`);
    drawn.push(...names);
  }
  plot.remove();
}

onload = () => {
  const found = {};
  for (const frame of document.querySelectorAll("iframe")) {
    const page = frame.contentDocument, drawn = [];
    const faults = [...faultsOfText(page, frame.clientWidth)];
    for (const image of page.images) faults.push(...faultsOfPlot(image, drawn));
    found[frame.name] = {faults, drawn, plots: page.images.length};
  }
  document.body.innerHTML = `<pre>${encodeURIComponent(JSON.stringify(found))}</pre>`;
};
