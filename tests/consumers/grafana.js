// Reads a data frame with Grafana's own code, and prints the tree that its panel would draw.
import { dataFrameFromJSON } from "@grafana/data";
import {
  checkFields,
  FlameGraphDataContainer,
} from "./node_modules/@grafana/flamegraph/dist/esm/FlameGraph/dataTransform.js";

window.readFrame = (text) => {
  const frame = dataFrameFromJSON(JSON.parse(text));
  const container = new FlameGraphDataContainer(frame, { collapsing: false });
  const describe = (item) => ({
    label: container.getLabel(item.itemIndexes[0]),
    start: item.start,
    value: item.value,
    self: container.getSelf(item.itemIndexes),
    children: item.children.map(describe),
  });
  const root = container.getLevels()[0][0];
  const { text: number, suffix } = container.valueDisplayProcessor(root.value);
  return { faults: checkFields(frame) ?? null, shown: number + suffix, root: describe(root) };
};
