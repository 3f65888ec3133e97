// Answers each line of simulations with a line of the evaluator's verdicts, or with what it cannot judge.
import { createInterface } from "node:readline";
import { runSimulation } from "@cloud-copilot/iam-simulate";

for await (const line of createInterface({ input: process.stdin })) {
  const verdicts = [];
  for (const simulation of JSON.parse(line)) {
    const answer = await runSimulation({ serviceControlPolicies: [], resourceControlPolicies: [], ...simulation }, {});
    verdicts.push(answer.overallResult ?? JSON.stringify(answer.errors));
  }
  console.log(JSON.stringify(verdicts));
}
