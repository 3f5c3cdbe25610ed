// The source pane: the sequential listing, cut down to the operators that pass the filter.

function sourcePane(choose) {
  const all = data.rows.map((row, position) => {
    if (typeof row === "number") return { kind: "operator", operator: operators[row] };
    const [kind, text] = row;
    return { kind, text, place: kind === "heading" && build.placesOf(operators[data.rows[position + 1]])[0] };
  });
  const isMember = (operator) => (build.places[operator.places[0]]?.group ?? null) !== null;

  /** A function's or composite's heading stays if any of its operators does. */
  function passing() {
    const rows = [];
    let [title, heading] = [null, null];
    for (const row of all) {
      if (row.kind === "function") title = row;
      else if (row.kind === "heading") heading = row;
      else if (row.operator && isListed(row.operator.index)) {
        if (title) rows.push(title);
        if (heading && isMember(row.operator)) rows.push(heading);
        rows.push(row);
        title = heading = null;
      }
    }
    return rows;
  }

  /** Its layer, if its own name does not tell that, as `node_MatMul_29` does not. */
  function nameOf({ short_name, name, layer }) {
    const step = layer.path.split("/").at(-1).replace(/\.\d+$/, "");
    return name?.includes(step) ? (short_name ?? name) : layer.path;
  }

  function draw({ kind, text, place, operator }) {
    if (kind === "function") return el("div.line.function", text);
    if (kind === "glue") return el("div.line.glue", el("span.gutter"), el("span.code", text));
    if (kind === "heading") {
      const [target, region] = [
        targetNumbers.get(place.target),
        place.region && ["  ", found(build.label(place.region))],
      ];
      return el(`div.line.heading.t${target}`, gutter(target), el("span.code", el("b", found(text)), region));
    }
    const { target, status, places, reason, index } = operator;
    const [name, own] = [nameOf(operator), kernelsAt(index)];
    const isCause = state.choice?.finding?.causes.includes(index);
    const title = printable(reason?.text ?? "");
    const badge = isCause ? el("span.badge.bad", { title }, "cause") : el("span.badge", { title }, "why");
    return el(
      `div.line.t${target}.${status}.${isMember(operator) ? "member" : ""}.${isShown(index) ? "" : "faded"}`,
      gutter(target),
      code(operator.text),
      name && !operator.text.includes(name) && tail(name, "aside"),
      places.length > 1 && el("span.badge", count(places.length, "place")),
      (isCause || (reason && !data.oneReason)) && badge,
      data.costs && el("span.figure", own.length > 0 && withoutShare(costWords(own))),
    );
  }

  const list = new List($("source"), {
    draw,
    choose: (row) => choose(row.operator ? operatorChoice(row.operator.index) : choices.group(row.place.group), list),
    choosable: (row) => row.operator || row.place,
    empty: operators.length ? "No operator passes the search and filters." : "The source has no operators.",
  });
  if (data.costs) $("source").firstElementChild.append(el("span.figure", COST));
  list.relist = () => {
    const row = list.items[list.cursor];
    list.setItems(filter.isOn() ? passing() : all);
    list.cursor = list.items.indexOf(row);
  };
  list.show = (chosen, follow) => {
    const whole = new Map(); // by group, whether all of it is chosen
    const isWhole = (group) => whole.get(group) ?? whole.set(group, inGroup.get(group).every(isChosen)).get(group);
    const headings = chosen && chosen.kind !== "operator";
    list.mark(
      (row) => (row.operator ? isChosen(row.operator.index) : headings && row.place && isWhole(row.place.group)),
      follow,
      (row) => !chosen.finding || (row.operator && isLead(row.operator.index)),
    );
  };
  return list;
}
