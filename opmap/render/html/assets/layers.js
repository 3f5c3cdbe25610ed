// The layers pane: the model's modules as a tree with repeats folded, which opens down to operators.

const [FIRST_ROWS, FEW_OPERATORS, MOST_OPENED] = [18, 2, 10];
const ACROSS = "kernels and regions across layers";

function layersPane(choose) {
  // A row is a `layer`, an `operator`, a `pool` of kernels without operators, the kernels `across` layers, or a `title`
  // over some of a layer's rows: the repeats, or the loose operators of their `owner`.
  const layerRow = (layer) => ({ layer, indices: inLayer(layer), make: () => contents(layer) });
  const operatorRow = (index) => ({ operator: operators[index], indices: [index] });
  const hasAcross = acrossLayers.length > 0 && data.layerMeasure === COST;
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
    const loose = { title: "other operators", owner: layer, indices: own, make: () => own.map(operatorRow) };
    if (children.length === 0) return (instances.length > 0 ? repeats : loose).make();
    return [
      ...children.map(layerRow),
      ...(own.length > FEW_OPERATORS ? [loose] : loose.make()),
      ...(instances.length > 0 ? [repeats] : []),
      ...(layer === rootLayer && hasAcross ? [{ across: true, title: ACROSS, indices: [] }] : []),
      ...[...(layer.pools?.values() ?? [])]
        .filter((pool) => pool.kernels[0].members.length === 0 && data.layerMeasure === COST)
        .map((pool) => ({ pool, title: pool.kind, indices: [] })),
    ];
  }

  const matchedAcross = () => acrossLayers.filter(({ members }) => members.every((index) => state.matched[index]));

  function isRowListed({ pool, across, indices }) {
    if (across) return matchedAcross().length > 0;
    return pool ? isKernelShown(pool.kernels[0]) : !filter.isOn() || indices.some(isListed);
  }

  /** Nesting is no deeper than a layer's path, which is limited. */
  const visible = (row) =>
    rowsIn(row).flatMap((inner) => (isRowListed(inner) ? [inner, ...(inner.open ? visible(inner) : [])] : []));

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

  /** As `--by layer` gives it. The search and the targets narrow it, as `--only` does; hiding constants does not. */
  function cost({ layer, pool, across, indices }, matched) {
    if (pool || across) return costWords(pool?.kernels ?? matchedAcross());
    if (layer && matched.length === indices.length) return data.layerCosts[layer.number];
    if (data.layerMeasure === "MACs") {
      const macs = total(matched.map((index) => operators[index].macs));
      return macs === 0 ? "" : quantity(macs);
    }
    const { within } = kernelsAmong(matched);
    return costOf(within) > 0 ? costWords(within) : "";
  }

  function draw(row) {
    const { layer, operator, title, isRepeats, pool, across } = row;
    const matched = row.indices.filter((index) => state.matched[index]);
    const counted = matched.filter((index) => !operators[index].auxiliary);
    const byTarget = Map.groupBy(counted.length > 0 ? counted : matched, (index) => operators[index].target);
    const name = operator
      ? [el("i", operator.id), " ", el("b", found(operator.op))]
      : (title ?? el("b", found(layer.name)));
    const line = el(
      `div.line.layer.${operator ? "leaf" : ""}.${pool || across || anyShown(row.indices) ? "" : "faded"}`,
      {
        title: printable(layer?.path ?? operator?.text ?? ""),
        "aria-description": opens(row) ? (row.open ? "open" : "closed") : "",
      },
      el("span.caret", opens(row) && (row.open ? "\u25be" : "\u25b8")),
      el("span.code", name, layer && !opens(row) && ` ${operators[row.indices[0]].op}`),
      !isRepeats && [
        el("span.figure.operators", opens(row) && digits(counted.length)),
        shares(pool ? [[pool.target, 1]] : [...byTarget].map(([target, some]) => [target, some.length])),
        el("span.figure", withoutShare(cost(row, matched))),
      ],
    );
    line.style.setProperty("--depth", row.depth);
    return line;
  }

  function rowChoice(row) {
    if (row.across) return choices.across();
    if (row.pool) return choices.kernels(row.pool.kernels[0].number + 1);
    if (!opens(row)) return operatorChoice(row.indices[0]);
    if (row.owner) return choices.own(row.owner.path);
    return choices.layer((row.layer ?? row.parent.layer).path);
  }

  function isChoice({ layer, owner, pool, across }) {
    if (layer) return layer === state.choice?.layer;
    if (owner) return owner === state.choice?.owner;
    return across ? state.choice?.kind === "across" : pool && pool === state.choice?.kernels?.[0].pool;
  }

  function rebuild(cursorRow) {
    list.setItems(visible(root));
    list.cursor = list.items.indexOf(cursorRow);
  }

  const list = new List($("layers"), {
    draw,
    choose(row, event) {
      // A click chooses an open layer first, and closes it only the second time.
      const staysOpen = row.open && !row.isRepeats && !isChoice(row) && !event.target.matches(".caret");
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
  list.relist = () => rebuild(list.items[list.cursor]);

  /** The row of a layer, which may be out of sight. */
  function rowOf(layer) {
    if (layer === rootLayer) return root;
    const unfolded = (row) => (row.isRepeats && layer.isInstance ? rowsIn(row) : [row]);
    const rows = rowsIn(rowOf(layer.parent)).flatMap(unfolded);
    return rows.find((row) => row.layer === layer);
  }

  /** Open the rows above one, and return those that were closed. */
  function openAbove(row) {
    const opened = [];
    for (let above = row.parent; above; above = above.parent) if (!above.open) opened.push(above);
    for (const above of opened) above.open = true;
    return opened;
  }

  /** Show the first layers whose names the search finds, the folded ones by preference, until the next search. */
  let openedBySearch = [];
  list.openToMatches = () => {
    for (const row of openedBySearch) row.open = false;
    const has = (layer, word) => (layer.words ??= layer.path.toLowerCase()).includes(word);
    const isNamed = (layer) => filter.words.some((word) => has(layer, word) && !has(layer.outer, word));
    const named = filter.words.length > 0 ? layers.filter(isNamed) : [];
    const folded = named.filter((layer) => !layer.isInstance);
    const first = (folded.length > 0 ? folded : named).slice(0, MOST_OPENED);
    openedBySearch = first.flatMap((layer) => openAbove(rowOf(layer)));
  };

  /** A choice that has a row is marked there. Anything else is marked in the innermost rows in view that hold it. */
  list.show = (chosen, follow) => {
    const layer = chosen?.layer ?? chosen?.owner;
    const own = layer && (chosen.layer ? rowOf(layer) : (rowsIn(rowOf(layer)).find(isChoice) ?? rowOf(layer)));
    if (own && follow) {
      openAbove(own);
      rebuild(own);
    }
    const hasRow = list.items.some(isChoice);
    const holds = (row) => (hasRow ? isChoice(row) : !row.open && !row.isRepeats && row.indices.some(isChosen));
    list.mark(
      (row) => chosen && holds(row),
      follow,
      (row) => row.indices.some(isLead),
    );
  };

  $("layers").firstElementChild.append(
    el("span.figure.operators", { title: "Without constants and quantise/dequantise pairs" }, "Operators"),
    el("span.figure", data.layerMeasure),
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
