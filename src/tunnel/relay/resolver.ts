// Answers the names of home's Services as home's DNS would, and passes every other question to the remote's resolver.
import { isIPv4 } from 'node:net';
import dns, { type Answer, type Packet, type Question } from 'dns-packet';
import type { NameRecord } from '../../api/tunnel.ts';
import type { Clock } from '../../kube/clock.ts';
import type { Table } from './table.ts';

const TTL_SECONDS = 5;
const [NO_ERROR, SERVER_FAILURE, NO_SUCH_NAME] = [0, 2, 3];
const RCODE_BITS = 0xf;
const CLASSIC_UDP_BYTES = 512;
const MOST_ALIASES = 4;
const LABEL = /^[a-z0-9][-a-z0-9]{0,62}$/;
/** Both are within the five seconds for which a pod's resolver waits. */
const CALLER_PATIENCE_MS = 4000;
const NAME_PATIENCE_MS = 2000;

/** What home says of a Service that the table lacks. It is `unknown` while no gateway answers. */
export type Standing = 'open' | 'closed' | 'absent' | 'unknown';

export interface Asker {
  address: string;
  isTcp: boolean;
}

export interface ResolverParts {
  table: Table;
  clock: Clock;
  /** Home's cluster domain. */
  domain: string;
  askHome(service: string, caller: string): Promise<Standing>;
  /** It resolves with nothing if the remote's resolver does not answer. */
  forward(query: Buffer, isTcp: boolean): Promise<Buffer | undefined>;
}

interface Outcome {
  code: number;
  answers?: Answer[];
}

export class Resolver {
  readonly #parts: ResolverParts;

  constructor(parts: ResolverParts) {
    this.#parts = parts;
  }

  /** It rejects if the message is no DNS query. */
  async reply(message: Buffer, asker: Asker): Promise<Buffer> {
    const query = dns.decode(message);
    const [question] = query.questions ?? [];
    if (!question || query.type !== 'query') throw new Error('the message asks nothing');
    const own = await this.#answerForHome(question, asker, MOST_ALIASES);
    const forwarded = own ? undefined : await this.#parts.forward(message, asker.isTcp);
    const isFailure = !forwarded || ![NO_ERROR, NO_SUCH_NAME].includes(forwarded.readUInt16BE(2) & RCODE_BITS);
    // A failure would end some resolvers' walk along the search path, before they came to the name itself.
    const isSearched = question.name.toLowerCase().endsWith(`.${this.#parts.domain}`);
    if (forwarded && !(isFailure && isSearched)) return forwarded;
    return encoded(query, own ?? { code: isSearched ? NO_SUCH_NAME : SERVER_FAILURE }, asker);
  }

  /** There is no outcome for a name that is not home's. */
  async #answerForHome(question: Question, asker: Asker, aliasesLeft: number): Promise<Outcome | undefined> {
    const { table, clock, domain } = this.#parts;
    const [whole, suffix] = [question.name.toLowerCase(), `.svc.${domain}`];
    if (!whole.endsWith(suffix)) return undefined;
    const name = whole.slice(0, -suffix.length);
    if (!table.names.has(name)) {
      const standing = await this.#standingOf(name.split('.'), asker);
      if (standing === 'absent') return undefined;
      if (standing === 'open') await table.changes.untilOrAfter(() => table.names.has(name), clock, NAME_PATIENCE_MS);
    }
    // The asker may be the copy that has no address yet. Any other must not be told that the name does not exist.
    if (table.names.has(name) && !(await table.isCopy(asker.address, CALLER_PATIENCE_MS)) && !table.awaitsAddress)
      return { code: SERVER_FAILURE };
    const record = table.names.get(name);
    if (!record || !(record.alias || record.addresses?.length || record.srv?.length)) return { code: NO_SUCH_NAME };
    if (!record.alias) return { code: NO_ERROR, answers: answersFrom(record, question, suffix) };

    const alias: Answer = { type: 'CNAME', name: question.name, ttl: TTL_SECONDS, data: record.alias };
    if (question.type === 'CNAME' || aliasesLeft === 0) return { code: NO_ERROR, answers: [alias] };
    const next = { ...question, name: record.alias };
    const { answers = [] } = (await this.#answerForHome(next, asker, aliasesLeft - 1)) ?? (await this.#askRemote(next));
    return { code: NO_ERROR, answers: [alias, ...answers] };
  }

  /**
   * It is `closed` for any name that must not resolve. The search path puts every outside name under the pod's own
   * namespace first, which must cost no trip home.
   */
  async #standingOf(labels: string[], { address }: Asker): Promise<Standing> {
    const { table } = this.#parts;
    const service = labels.slice(-2);
    if (service.length < 2 || !service.every((label) => LABEL.test(label))) return 'closed';
    if (table.names.has(service.join('.')) || (service[1] === table.homeNamespace && labels.length > 2))
      return 'closed';
    const standing = await this.#parts.askHome(service.join('.'), address);
    return standing === 'absent' && service[1] === table.homeNamespace ? 'closed' : standing;
  }

  async #askRemote(question: Question): Promise<Pick<Outcome, 'answers'>> {
    const id = Math.floor(this.#parts.clock.jitter() * 2 ** 16);
    const query = dns.encode({ type: 'query', id, flags: dns.RECURSION_DESIRED, questions: [question] });
    const reply = await this.#parts.forward(query, true);
    return reply ? dns.decode(reply) : {};
  }
}

function answersFrom({ addresses = [], srv = [] }: NameRecord, { name, type }: Question, suffix: string): Answer[] {
  const common = { name, ttl: TTL_SECONDS };
  if (type === 'SRV')
    return srv.map(({ target, port }) => ({ ...common, type, data: { target: target + suffix, port, weight: 1 } }));
  if (type !== 'A' && type !== 'AAAA') return [];
  return addresses.filter((address) => isIPv4(address) === (type === 'A')).map((data) => ({ ...common, type, data }));
}

function encoded(
  { id, questions, flags = 0, additionals }: Packet,
  { code, answers = [] }: Outcome,
  { isTcp }: Asker,
): Buffer {
  const always = dns.AUTHORITATIVE_ANSWER | dns.RECURSION_AVAILABLE | (flags & dns.RECURSION_DESIRED) | code;
  const reply: Packet = { type: 'response', id, questions, flags: always, answers };
  const offered = additionals?.find((each) => each.type === 'OPT')?.udpPayloadSize ?? 0;
  const limit = isTcp ? 2 ** 16 - 1 : Math.max(offered, CLASSIC_UDP_BYTES);
  let kept = answers.length;
  while (kept > 0 && dns.encodingLength({ ...reply, answers: answers.slice(0, kept) }) > limit)
    kept = Math.floor(kept * 0.9);
  return dns.encode({
    ...reply,
    answers: answers.slice(0, kept),
    flags: always | (kept < answers.length ? dns.TRUNCATED_RESPONSE : 0),
  });
}
