import { jetstream } from "@nats-io/jetstream";
import { connect } from "@nats-io/transport-node";

import { retain } from "./retain.js";

const [bank, id, content] = process.argv.slice(2);
if (!bank || !id || !content) {
  console.error("usage: node dist/publish.js BANK ID CONTENT");
  process.exit(1);
}

const connection = await connect({
  servers: process.env.NATS_URL ?? "nats://127.0.0.1:4222",
  inboxPrefix: process.env.NATS_INBOX_PREFIX ?? "_INBOX",
});
try {
  await retain(jetstream(connection), bank, { id, content, role: "user" }, process.env.RETAIND_TENANT);
} finally {
  await connection.close();
}
