// A build's tree of layers (see layers.py).

/**
 * The layers, the root first. A folded layer has each operator twice: in its `children`, and in its `instances`.
 * So an operator gets all of the `layers` that hold it directly: of those its own `layer`, whose path has no fold,
 * and its `foldedLayer`, whose path has every fold.
 */
function readLayers(rows, operators) {
  let unclaimed = 1;
  const layers = rows.map(([name, own], number) => ({ name, own, number }));
  Object.assign(layers[0], { path: "", depth: 0 });
  for (const layer of layers) {
    const [, , children, instances] = rows[layer.number];
    layer.children = layers.slice(unclaimed, (unclaimed += children));
    layer.instances = layers.slice(unclaimed, (unclaimed += instances));
    const isFolded = layer.isInFold || instances > 0;
    for (const inner of layer.children) nest(inner, layer, layer, isFolded, layer.isInstance);
    for (const inner of layer.instances) nest(inner, layer, layer.outer, false, true);
    for (const index of layer.own) {
      const operator = operators[index];
      (operator.layers ??= []).push(layer);
      if (!isFolded) operator.layer = layer;
      if (!layer.isInstance) operator.foldedLayer = layer;
    }
  }
  return layers;
}

/** `parent` is the row above it in the tree, and `outer` the step before it in its path. */
function nest(layer, parent, outer, isInFold, isInstance) {
  const path = outer.path ? `${outer.path}/${layer.name}` : layer.name;
  Object.assign(layer, { parent, outer, path, depth: outer.depth + 1, isInFold, isInstance });
}

const inLayer = (layer) => (layer.indices ??= ascending([...layer.own, ...layer.children.flatMap(inLayer)]));

/** The innermost layer that holds all of some layers; undefined for none. */
function layerAround(layers) {
  let around = layers[0];
  for (let layer of layers) {
    while (layer !== around) {
      if (layer.depth > around.depth) layer = layer.outer;
      else around = around.outer;
    }
  }
  return around;
}
