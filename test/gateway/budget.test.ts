import { expect, test } from 'vitest';
import { Budget } from '../../src/gateway/streams/budget.js';

const MIB = 1024 * 1024;

function sessions(budget: Budget) {
  const failed: string[] = [];
  const open = (name: string, tenant: string, tenantMiB: number) => {
    const holder = { backlogBytes: 0, fail: () => failed.push(name) };
    const account = budget.open(holder, tenant, tenantMiB);
    return (mib: number) => {
      holder.backlogBytes = mib * MIB;
      account.update(mib * MIB);
    };
  };
  return { failed, open };
}

test("G9: a tenant's spent budget ends its largest backlog, and no other tenant's", () => {
  const budget = new Budget(100);
  const { failed, open } = sessions(budget);
  open('stranger', 'other', 50)(40);
  const [large, small] = [open('large', 'acme', 10), open('small', 'acme', 10)];
  large(9);
  small(2);
  large(20);
  expect(failed).toEqual(['large']);
  expect(budget.bytes).toBe(42 * MIB);
});

test("G9: the gateway's spent budget ends the largest backlog of all", () => {
  const { failed, open } = sessions(new Budget(10));
  open('large', 'other', 50)(8);
  open('small', 'acme', 50)(3);
  expect(failed).toEqual(['large']);
});
