// The partitioned pane: the program's text, or its operators for a binary format (see program.py).

function programPane(choose) {
  function draw(number) {
    const { text, target, inserted } = data.program[number];
    return el(
      `div.line.${anyShown(ownOperators(number)) ? "" : "faded"}`,
      target === undefined ? el("span.gutter") : gutter(target),
      inserted && el("span.badge", "inserted"),
      code(text),
    );
  }

  const list = new List($("program"), {
    draw,
    choose: (number) => choose(lineChoice(number), list),
    empty: "This report holds no partitioned program.",
  });
  list.setItems([...data.program.keys()]);
  list.show = (chosen, follow) => {
    const lines = chosen ? linesAround(chosen) : new Set();
    const leading = new Set(operators[chosen?.finding?.causes[0]]?.lines ?? chosen?.lines);
    list.mark(
      (number) => lines.has(number),
      follow,
      (number) => leading.has(number),
    );
  };
  return list;
}
