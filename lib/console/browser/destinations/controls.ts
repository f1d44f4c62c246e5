import type { ViewWithHealth } from '../../../delivery/destination-view.ts';

/** What the cards of a destination get. */
export interface Controls {
  /** What stands for it in paths. */
  readonly name: string;
  readonly destination: ViewWithHealth;
  readonly mayManage: boolean;
  /** Posts to one of the destination's routes, and then reads the destination again. */
  post<T>(action: string, body?: object): Promise<T>;
}
