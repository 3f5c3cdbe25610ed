// The layers pane: the model's modules as a tree with repeats folded, which opens down to operators.

const [FIRST_ROWS, FEW_OPERATORS] = [18, 2];

function layersPane(choose) {
  // A row is a `layer`, an `operator`, or a `title` over some of its layer's rows: the repeats, or the loose operators.
  const layerRow = (layer) => ({ layer, indices: inLayer(layer), make: () => contents(layer) });
  const operatorRow = (index) => ({ operator: operators[index], indices: [index] });
  const opens = (row) => row.indices.length > 1;
  const rowsIn = (parent) =>
    (parent.rows ??= parent.make().map((row) => Object.assign(row, { parent, depth: parent.depth + 1 })));
  const root = { ...layerRow(rootLayer), depth: -1, open: true };
  if (rootLayer.children.length === 0) root.rows = []; // the pane is not offered

  function contents(layer) {
    const { own, children, instances } = layer;
    const repeats = {
      title: `each of the ${digits(instances.length)}`,
      isRepeats: true,
      indices: inLayer(layer),
      make: () => instances.map(layerRow),
    };
    const loose = { title: "other operators", indices: own, make: () => own.map(operatorRow) };
    if (children.length === 0) return (instances.length > 0 ? repeats : loose).make();
    return [
      ...children.map(layerRow),
      ...(own.length > FEW_OPERATORS ? [loose] : loose.make()),
      ...(instances.length > 0 ? [repeats] : []),
    ];
  }

  /** Nesting is no deeper than a layer's path, which is limited. */
  const visible = (row) =>
    rowsIn(row).flatMap((inner) => (anyShown(inner.indices) ? [inner, ...(inner.open ? visible(inner) : [])] : []));

  /** Open the largest layers first, for as long as the rows fit a screen. */
  function openFirstRows() {
    const waiting = [...rowsIn(root)];
    let rows = waiting.length;
    while (waiting.length > 0 && rows < FIRST_ROWS) {
      const row = waiting.sort((a, b) => a.indices.length - b.indices.length).pop();
      if (!row.layer?.children.length || rows + rowsIn(row).length > FIRST_ROWS) continue;
      row.open = true;
      rows += rowsIn(row).length;
      waiting.push(...rowsIn(row));
    }
  }

  /** That of the kernels wholly within some operators; without a profile or cycles, their MACs. */
  function cost(indices) {
    if (!data.costs) {
      const macs = total(indices.map((index) => operators[index].macs));
      return macs ? quantity(macs) : "";
    }
    const { within } = kernelsAmong(indices);
    return within.length > 0 ? spellCost(costOf(within), true) : "";
  }

  function draw(row) {
    const { layer, operator, title, isRepeats } = row;
    const shown = row.indices.filter(isShown);
    const name = operator
      ? [el("i", operator.id), " ", el("b", found(operator.op))]
      : (title ?? el("b", found(layer.name)));
    const line = el(
      `div.line.layer.${operator ? "leaf" : ""}`,
      {
        title: printable(layer?.path ?? operator?.text ?? ""),
        "aria-description": opens(row) ? (row.open ? "open" : "closed") : "",
      },
      el("span.caret", opens(row) && (row.open ? "\u25be" : "\u25b8")),
      el("span.code", name, layer && !opens(row) && ` ${operators[row.indices[0]].op}`),
      !isRepeats && [
        el("span.figure.operators", opens(row) && digits(shown.length)),
        shares(
          [...Map.groupBy(shown, (index) => operators[index].target)].map(([target, some]) => [target, some.length]),
        ),
        el("span.figure", cost(shown)),
      ],
    );
    line.style.setProperty("--depth", row.depth);
    return line;
  }

  function rowChoice(row) {
    if (!opens(row)) return operatorChoice(row.indices[0]);
    return choices.layer((row.layer ?? row.parent.layer).path);
  }

  function rebuild(cursorRow) {
    list.setItems(visible(root));
    list.cursor = list.items.indexOf(cursorRow);
  }

  const list = new List($("layers"), {
    draw,
    choose(row, event) {
      // A click chooses an open layer first, and closes it only the second time.
      const staysOpen = row.open && row.layer && row.layer !== state.choice?.layer && !event.target.matches(".caret");
      if (opens(row) && (event.key === "Enter" || (event.type === "click" && !staysOpen))) {
        row.open = !row.open;
        rebuild(row);
      }
      choose(rowChoice(row), list);
    },
    empty: "No operator passes the search and filters.",
  });
  list.element.addEventListener("keydown", (event) => {
    let row = list.items[list.cursor];
    if (!row || event.altKey || !["ArrowRight", "ArrowLeft"].includes(event.key)) return;
    event.preventDefault();
    if (event.key === "ArrowLeft" && !row.open && row.parent !== root) row = row.parent;
    row.open = event.key === "ArrowRight" && opens(row);
    rebuild(row);
    list.pick(list.cursor, event);
  });
  list.refilter = () => rebuild();

  /** Open the rows above a layer. */
  function openTo(layer) {
    const above = layer.parent === rootLayer ? root : openTo(layer.parent);
    const candidates = rowsIn(above).flatMap((row) => (row.isRepeats && layer.isInstance ? rowsIn(row) : [row]));
    const found = candidates.find((row) => row.layer === layer);
    above.open = found.parent.open = true;
    return found;
  }

  /** A chosen layer is marked itself. Anything else is marked in the innermost rows in view that hold it. */
  list.show = (chosen, follow) => {
    if (chosen?.layer && follow) rebuild(openTo(chosen.layer));
    const holds = (row) =>
      chosen.layer ? row.layer === chosen.layer : !row.open && !row.isRepeats && row.indices.some(isChosen);
    list.mark((row) => chosen && holds(row), follow);
  };

  $("layers").firstElementChild.append(
    el("span.figure.operators", "Operators"),
    el("span.figure", data.costs ? COST : "MACs"),
  );
  openFirstRows();
  return list;
}

/** A bar divided among targets, from pairs of a target and an amount. */
function shares(amounts) {
  const parts = [...amounts].sort((a, b) => a[0] - b[0]);
  const part = ([target, amount]) => {
    const piece = el(`span.t${target}`);
    piece.style.flexGrow = (100 * amount) / total(parts.map(([, each]) => each));
    return piece;
  };
  const title = parts.map(([target]) => data.targets[target]).join(", ");
  return el("span.shares", { role: "img", title: printable(title), "aria-label": printable(title) }, parts.map(part));
}
