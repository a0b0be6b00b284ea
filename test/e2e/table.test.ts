import { labWith } from '../support/offloading.ts';
import { placementTable } from './table.ts';

describe('who may go where', () => placementTable(labWith));
