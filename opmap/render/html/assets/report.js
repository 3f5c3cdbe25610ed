// A report's page: a choice made anywhere is shown everywhere.

const [LONG_LISTING, SHORT_PROGRAM, FEW_KEPT] = [100, 3, 8];

const [source, program, flow, tree] = [sourcePane, programPane, flowPane, layersPane].map((pane) => pane(choose));
const panes = [source, program, flow, tree, picture(choose), memoryChart(choose)];

/** `origin` is the pane that it was made in, which stays where it is. */
function choose(chosen, origin) {
  state.choice = chosen || null;
  keepChoice();
  showDetails(page, ...(chosen ? describe(chosen) : [null]));
  showState((pane) => pane !== origin);
}

/**
 * A choice is listed if the filter would hide all of it, and a finding always is, since its cause must show.
 * A new filter keeps only the start of any other choice, as a large layer would bury the matches.
 */
function keepChoice(hasNewFilter) {
  const { choice: chosen, kept } = state;
  state.kept = chosen && filter.isOn() && (chosen.finding || !anyShown(chosen.indices)) ? chosen.members : null;
  if (hasNewFilter && state.kept && !chosen.finding) state.kept = new Set(chosen.indices.slice(0, FEW_KEPT));
  if (hasNewFilter || state.kept !== kept) for (const pane of [source, tree]) pane.relist();
}

function showState(follows) {
  for (const pane of panes) pane.show(state.choice, follows(pane));
  page.address.save();
}

function refilter() {
  const isPlaced = filter.tagTest();
  let matches = 0;
  for (const operator of operators) {
    const passes = isPlaced(operator.tags) && (filter.words.length === 0 || filter.hasWords(build.wordsOf(operator)));
    state.matched[operator.index] = passes ? 1 : 0;
    matches += state.shown[operator.index] = passes && !(filter.hides && operator.auxiliary) ? 1 : 0;
  }
  showMatches(matches, operators.length);
  tree.openToMatches();
  keepChoice(true);
  source.element.scrollTop = 0;
  showState((pane) => pane === source);
}

function seekLeftBehind(step) {
  let index = state.choice?.indices.at(step > 0 ? -1 : 0) ?? (step > 0 ? -1 : operators.length);
  do index += step;
  while (operators[index] && !(isShown(index) && ["host", "unknown"].includes(operators[index].status)));
  if (operators[index]) choose(operatorChoice(index));
}

function widen(kind) {
  const first = operators[state.choice?.indices[0]];
  const name = state.choice?.[kind] ?? (first && build.placesOf(first)[0]?.[kind]) ?? null;
  if (name !== null) choose(choices[kind](name));
}

/** Three panes fit a laptop. A long listing is entered by its layers, if it has any, and a short one by its dataflow.
 * A program that is all one opaque region has nothing to read. */
function arrangePanes() {
  $("layers").hidden = rootLayer.children.length === 0;
  const isNested = rootLayer.children.some((layer) => layer.children.length > 0);
  const leads = isNested && operators.length >= LONG_LISTING;
  if (!leads || innerWidth < 1800) $(leads ? "flow" : "layers").classList.add("closed");
  if (leads && data.program.length <= SHORT_PROGRAM) $("program").classList.add("closed");
}

const page = {
  get list() {
    return [source, tree, flow, program].find((list) => list.element.checkVisibility());
  },
  tags: countTags(
    operators.map((operator) => build.tagsOf(operator)),
    PLACES,
  ),
  filterNames: new Set(build.placeNames),
  canHide: operators.some((operator) => operator.auxiliary),
  keys: { n: () => seekLeftBehind(1), p: () => seekLeftBehind(-1), c: () => widen("group"), r: () => widen("region") },
  refilter,
  chooseBestMatch() {
    const found = best(
      operators.filter(({ index }) => isShown(index)),
      (operator) => build.score(operator),
    );
    if (found) choose(operatorChoice(found.index));
  },
  choice: () => state.choice?.parameters,
  open(kind, name) {
    choose(Object.hasOwn(choices, kind) && choices[kind](name));
    return state.choice !== null;
  },
};
arrangePanes();
startControls(page);
