// All that the two services share.
import { defineEvent } from 'diascope';
import { z } from 'zod';

export const STREAM = 'SHOP';

export const OrderSaved = defineEvent(
  'shop.order.saved.v1',
  z.object({
    orderId: z.string(),
    product: z.string(),
    cents: z.int(),
    status: z.enum(['placed', 'cancelled']),
    version: z.int(),
  }),
);
