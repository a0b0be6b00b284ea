import { differential } from './suite.ts';

differential({ rounds: 5, leastEachWay: 5 });
