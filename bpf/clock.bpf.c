// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Reads the kernel's tick count beside CLOCK_MONOTONIC, so that C++ can put the two on one epoch.

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "Dual MIT/GPL";

__u64 jiffies;
__u64 monotonic_ns;

SEC("xdp")
int weir_clock(struct xdp_md* context __attribute__((unused))) {
  monotonic_ns = bpf_ktime_get_coarse_ns();
  jiffies = bpf_jiffies64();
  return XDP_PASS;
}
