// Runs Amazon's aws-kinesis-agg on a JSON list of {partitionKey, data} from standard input, with data in base64.
const kpl = require("aws-kinesis-agg");

const input = JSON.parse(require("fs").readFileSync(0));
const output = [];
const check = (error) => {
  if (error) throw error;
};

if (process.argv[2] === "aggregate") {
  const aggregator = new kpl.RecordAggregator((error, record) => {
    check(error);
    output.push({ partitionKey: record.partitionKey, data: record.data.toString("base64") });
  });
  aggregator.aggregateRecords(input.map((r) => ({ ...r, data: Buffer.from(r.data, "base64") })), true);
} else {
  for (const record of input) {
    kpl.deaggregate(record, true, (_, member) => output.push(member), check);
  }
}
console.log(JSON.stringify(output));
