// Serves a simulated model through `conformal-monitor relay --decide`, and reports its labels.
//
//   node serve.mjs http://127.0.0.1:9464 1000
const [relay, requests] = process.argv.slice(2);

async function post(route, event) {
  try {
    const response = await fetch(relay + route, {
      method: "POST",
      headers: { "content-type": "application/json", authorization: `Bearer ${process.env.RELAY_TOKEN}` },
      body: JSON.stringify(event),
      signal: AbortSignal.timeout(2000), // In production, a part of the request's budget.
    });
    const reply = await response.json();
    if (response.ok) return reply;
    console.error(`the relay answered ${response.status}: ${reply.error}`);
  } catch (error) {
    console.error(`the relay is away: ${error.message}`);
  }
  return null;
}

async function decide(id, probs) {
  const decision = await post("/v1/decide", { id, model: "quiz", probs });
  return decision ?? { output: Object.keys(probs), reported: false }; // Every class keeps any promise.
}

let labels = 0, misses = 0;
for (let number = 0; number < requests; number++) {
  const id = `node-${number}`, p = Math.random(), label = Math.random() < p ? "A" : "B";
  const { output, reported } = await decide(id, { A: p, B: 1 - p });
  if (reported && (await post("/v1/labels", { id, label }))) {
    labels++;
    if (!output.includes(label)) misses++;
  }
}
console.log(JSON.stringify({ labels, misses }));
