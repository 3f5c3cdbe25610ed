// The band above the panes: the strip of operators and, if the report has costs, the same by cost, or the icicle.

function picture(choose) {
  const regionOf = (index) => build.placesOf(operators[index])[0]?.region;
  // Each operator that runs, in the dataflow's order: a region is in one piece even if the source interleaves it.
  const running = new Set(
    data.flow.blocks.flatMap((block) => block.indices.filter((index) => operators[index].target === block.target)),
  );
  const byOperator = [...running].map((index) => ({
    target: operators[index].target,
    region: regionOf(index),
    members: [index],
  }));

  /** What no source operator explains has no place in the order, and comes last. */
  function byCost() {
    const places = new Map([...running].map((index, place) => [index, place]));
    const place = (kernel) => places.get(kernel.members.findLast((index) => places.has(index))) ?? places.size;
    const ordered = kernels.filter((kernel) => kernel.amount > 0).sort((a, b) => place(a) - place(b));
    // Each counts as a region, so that a seam sets it apart.
    return ordered.map((kernel) => ({ ...kernel, kernel, weight: kernel.amount, region: kernel }));
  }

  const strip = new Strip({
    choose: ({ kernel, members }) => choose(kernel ? kernelChoice(kernel) : operatorChoice(members[0])),
    describe: ({ kernel, members: [index] }) =>
      kernel
        ? `${build.label(kernel.name)}, ${kernel.words}`
        : `${operators[index].id} ${operators[index].op}`,
  });
  const crumbs = el("span", { id: "crumbs" });
  const icicle = data.costs && new Icicle(choose, crumbs);
  const MODES = { layers: `${COST} by layer`, cost: `${COST} in order`, operators: "Operators in order" };
  const [buttons, modes] = [new Map(), el("div", { id: "modes", role: "group", "aria-label": "Picture" })];
  let [mode, hid] = [null, false];

  function setMode(wanted) {
    [mode, hid] = [wanted, filter.hides];
    buttons.forEach((toggle, name) => press(toggle, name === mode));
    $("strips").hidden = mode === "layers";
    if (icicle) icicle.element.hidden = crumbs.hidden = mode !== "layers";
    strip.setSlots(
      mode === "cost" ? byCost() : byOperator.filter(({ members }) => !hid || !operators[members[0]].auxiliary),
    );
  }

  function show(wanted = mode) {
    if (wanted !== mode || hid !== filter.hides) setMode(wanted);
    if (mode === "layers") icicle.show();
    else
      strip.show(
        (slot) => slot.members.some(isChosen) || state.choice?.kernels?.includes(slot.kernel),
        (slot) => isKernelShown(slot),
      );
  }

  if (icicle) {
    for (const [name, label] of Object.entries(MODES)) {
      const change = () => {
        show(name);
        page.address.save();
      };
      buttons.set(name, modes.appendChild(button(label, {}, change)));
    }
    const whole = el("b", spellCost(data.costs.whole), CYCLES_UNIT);
    const caption = el("p", whole, el("span.dim", `, ${data.costs.basis}`), crumbs);
    $("picture").prepend(el("header", caption, modes), icicle.element);
  }
  // Cycles leave out the host, so that their picture would hide how it splits the model.
  const hidesSplits = COST === "Cycles" && regions.size > 1;
  const usual = icicle && !hidesSplits ? "layers" : "operators";
  setMode(usual);
  if (icicle) {
    settings.push({
      names: ["picture", "zoom", "skip"],
      parameters: () => [...(mode === usual ? [] : [["picture", mode]]), ...icicle.parameters()],
      read(parameters) {
        const wanted = parameters.get("picture") ?? usual;
        if (wanted !== mode) setMode(buttons.has(wanted) ? wanted : usual);
        return [...(buttons.has(wanted) ? [] : [["picture", wanted]]), ...icicle.read(parameters)];
      },
    });
  }
  return { show: () => show() };
}
