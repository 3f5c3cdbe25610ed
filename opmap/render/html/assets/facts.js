// One build's operators (see build.py): finding them, and putting what is known about them into words.

const EVIDENCE = {
  tracked: "the compiler's own record",
  structure: "both graphs agree here",
  inferred: "matched across a rewrite",
  boundary: "from the tensors around an opaque region",
  predicted: "from the back end's tables; nothing was compiled",
};
const REASONS = { compiler: "The compiler says", "knock-on": "Knock-on", hint: "Hint (a guess)" };
const LONGEST_LINE = 2000;
const CALL = /^(.{0,200}? = |\s*(?:def )?)([^\s(),=]+)( ?\(.*)$/s;

class Build {
  /** `parameter` is what names one of its operators in an address. */
  constructor(given, parameter) {
    Object.assign(this, given, { parameter, indexOf: new Map(), labels: new Map(given.labels) });
    this.operators.forEach((operator, index) => {
      const name = (operator.function === undefined ? "" : `${operator.function}.`) + operator.id.replace(/^%/, "");
      operator.key = this.indexOf.has(name) ? `${name}.${index}` : name;
      Object.assign(operator, this.standings[operator.standing]).index = index;
      if (operator.macs === undefined) operator.macs = 0;
      this.indexOf.set(operator.key, index);
    });
    this.layers = readLayers(given.layers, this.operators);
  }

  /** The operator that an address names, with or without its `%`. */
  operatorNamed(key) {
    return this.operators[this.indexOf.get(key) ?? this.indexOf.get(key.replace(/^%/, ""))];
  }

  placesOf(operator) {
    return operator.places.map((place) => this.places[place]);
  }

  /** A region's short name. */
  label(region) {
    return this.labels.get(region) ?? region;
  }

  /** The targets and the status that a filter finds it under. */
  tagsOf(operator) {
    return operator.tags;
  }

  /** All that a search looks in. */
  wordsOf(operator) {
    const { id, op, text, name, reason, note, location } = operator;
    return (operator.words ??= [id, op, text, name, reason?.text, note, location, ...this.tagsOf(operator)]
      .concat(
        operator.layers.map((layer) => layer.path),
        this.placesOf(operator).flatMap((place) => [place.region, this.labels.get(place.region), place.composite]),
      )
      .join(" ")
      .toLowerCase());
  }

  /** How well the search names it: by id, by operator, by layer, in its own text, or only in what is said about it. */
  score(operator) {
    const [id, key, op, name, text] = ["id", "key", "op", "name", "text"].map((own) => operator[own]?.toLowerCase());
    const names = (...own) => filter.words.some((word) => own.includes(word));
    if (names(id, key, id.replace(/^%/, ""))) return 5;
    if (names(op)) return 4;
    if (names(name, ...op.split("."), ...operator.layer.path.toLowerCase().split("/"))) return 3;
    if (filter.words.some((word) => op.includes(word))) return 2;
    return filter.words.some((word) => text.includes(word) || name?.includes(word)) ? 1 : 0;
  }

  link(index) {
    const operator = this.operators[index];
    return linkTo({ [this.parameter]: operator.key }, el("code", operator.id));
  }

  /** Rows for `facts`. `wrap(parameters, text)` may make a link of a composite or region. */
  placeFacts(operator, wrap = (_, text) => text) {
    const isOffloaded = (target) => operator.status === "offloaded" && target === data.targets[operator.target];
    const lacksRegion = (target) => isOffloaded(target) && el("span.dim", "none is known");
    const rows = this.placesOf(operator)
      .slice(0, 20)
      .flatMap(({ target, region, composite, group }) => [
        ["Target", targetTag(target)],
        ["Composite", group !== null && wrap({ group }, composite ?? "fused")],
        ["Region", region === null ? lacksRegion(target) : wrap({ region }, this.label(region))],
      ]);
    const { evidence, places } = operator;
    return [
      ...(rows.length ? rows : [["Status", targetTag(operator.status)]]),
      ["And", places.length > 20 && count(places.length - 20, "more place")],
      ["Folded into", operator.folded_into],
      ["Evidence", evidence && [evidence, el("span.dim", `: ${EVIDENCE[evidence]}`)]],
      ["Evidence", operator.status === "unknown" && "none settles where it went"],
    ];
  }

  originFacts(operator, wrap = (_, text) => text) {
    const { path } = operator.layer;
    return [
      ["Layer", path && wrap({ layer: path }, path)],
      ["Name", operator.name !== path && operator.name],
      ["Function", operator.function],
      ["Source", operator.location],
    ];
  }

  reasonFacts({ reason, note }) {
    return [
      [REASONS[reason?.kind], reason?.text],
      ["Note", note],
    ];
  }

  costFacts({ macs, figures, calls }) {
    return [
      ["MACs", macs !== 0 && estimate(macs === null ? "unknown" : digits(macs))],
      ["Figures", figures && estimate(figures.join(", "), "the compiler's")],
      ["Call sites", calls && digits(calls)],
    ];
  }

  typeFacts(operator) {
    const type = (value) => el("code", value.type ?? "unknown type");
    const operand = (value) => [
      type(value),
      " ",
      value.producers
        ? [el("span.dim", "from "), expandable(value.producers, 3, (index) => this.link(index))]
        : el("code.dim", value.name),
    ];
    const lines = (numbers, show) =>
      numbers.length > 0 && expandable(numbers, 30, (n) => el("div", show(this.values[n])), "");
    // A scalar constant is in the operator's text already, and a quantised operator has many.
    const tensors = operator.inputs.filter((n) => this.values[n].producers || this.values[n].type?.includes("["));
    return [
      ["Result", lines(operator.outputs, type)],
      ["Operands", lines(tensors, operand)],
    ];
  }
}

const estimate = (figure, whose = "static") => [figure, figure !== "unknown" && el("span.dim", ` (${whose} estimate)`)];

/** A column of the details, from pairs of a label and a value. Empty values and an empty column are left out. */
function facts(title, rows) {
  const given = rows.filter(([, value]) => value).map(([label, value]) => [el("dt", label), el("dd", value)]);
  return given.length > 0 && el("section", el("h3", title), el("dl", given));
}

/** A line of a program, with its result, type and callee picked out, and the words searched for. */
function code(text, limit = LONGEST_LINE) {
  const cut = text.length > limit ? `${text.slice(0, limit)}\u2026` : text;
  const [, result, callee, rest] = CALL.exec(cut) ?? [cut, "", "", cut];
  const [, id, type, equals] = /^([^:]*)(: .*)( = )$/s.exec(result) ?? [result, result, "", ""];
  return el(
    "span.code",
    el("i", found(id), type && el("span.type", found(type)), equals),
    el("b", found(callee)),
    found(rest),
  );
}

/** A name that is cut at its start if it does not fit, since a model's names tend to begin alike. */
const tail = (name, kind) => el(`span.tail.${kind}`, el("bdi", { dir: "ltr" }, found(name)));

function found(text) {
  if (filter.words.length === 0) return text;
  const pattern = filter.words.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|");
  return text.split(new RegExp(`(${pattern})`, "i")).map((piece, place) => (place % 2 ? el("mark", piece) : piece));
}

/** Each name that some of the lists hold, with how many do, in the order of `names`. */
function countTags(lists, names) {
  const counts = new Map(names.map((name) => [name, 0]));
  for (const tags of lists) for (const tag of tags) if (counts.has(tag)) counts.set(tag, counts.get(tag) + 1);
  // With one offloading target, its button would be a second one for the same operators.
  const offloading = data.targets.filter(
    (name) => counts.get(name) > 0 && !["host", "removed", "unknown"].includes(name),
  );
  if (offloading.length < 2) counts.delete("offloaded");
  return new Map([...counts].filter(([, number]) => number > 0));
}
