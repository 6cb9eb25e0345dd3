// Where a unit's count in a replicate lies among the bytes that draw.cu writes and walk.cu reads.
//
// The layout is (units / UNITS_TOGETHER, replicates / GROUP, UNITS_TOGETHER, GROUP). A unit's
// replicates are close, so that a walk in any order reads many at once; and a thread block that
// draws one group still writes whole sectors.
#pragma once
#include "common.cuh"

constexpr int GROUP = 16;  // replicates to a thread block of `draw`: a tile of them fills 64 KB
constexpr u32 UNITS_TOGETHER = 2;

DEVICE u64 unit_offset(u32 unit, u32 replicates) {
    return (u64)(unit - unit % UNITS_TOGETHER) * replicates + unit % UNITS_TOGETHER * GROUP;
}

DEVICE u32 replicate_offset(u32 replicate) {
    return replicate / GROUP * GROUP * UNITS_TOGETHER + replicate % GROUP;
}
