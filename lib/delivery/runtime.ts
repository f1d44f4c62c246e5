import type { Listing } from '../destinations/listing.ts';
import type { Sender, SenderTools } from '../destinations/sender.ts';
import type { DeliveryBackend } from './backend.ts';

/** What the forwarder and the pump have: they are the functions that dial destinations. */
export interface DeliveryRuntime extends DeliveryBackend {
  readonly callbackBaseUrl: string;
  readonly tools: SenderTools;
  senderFor(listing: Listing): Promise<Sender>;
}
