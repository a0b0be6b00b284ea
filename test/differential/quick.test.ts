import { differential } from './suite.ts';

differential({ rounds: 1, leastEachWay: 1 });
