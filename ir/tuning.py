"""Every number that trades one speed against another. None of them can change a result.

Work is counted in steps, each about one GPU instruction. The runtime may name any integer here.
"""

from typing import Final, NamedTuple

# --- Estimates of work ---

# A read from memory that hits a cache, with its address.
LOAD_STEPS: Final = 2
# For each element. A thread sorts up to a few hundred in the time that a radix sort starts up.
SORT_STEPS: Final = 4
# For each pair of factors, when a thread does the tensor cores' arithmetic in software.
MMA_STEPS: Final = 24
# What a size counts as when it is known only at run time: large, as nobody uses a GPU otherwise.
UNKNOWN_EXTENT: Final = 1 << 20
# What a `loop` counts as when its trip count is not known.
UNKNOWN_TRIPS: Final = 16
# One thread runs about this many steps in the time that a launch takes.
LAUNCH_STEPS: Final = 1000
# Work up to this hides behind a memory access; beyond it, an element is worth a thread of its own.
LIGHT_STEPS: Final = 128

# --- Fusion, inlining and loop recognition ---

# Each round of rewrites sinks a guard one level, and lets fusion gain from the checks that went.
REWRITE_ROUNDS: Final = 6
# Recomputing this much for each element costs less than writing it to memory and reading it back.
RECOMPUTE_STEPS: Final = 16
# Neighbouring results share the reads of a stencil, so there only arithmetic is really repeated.
RECOMPUTE_STENCIL_STEPS: Final = 48
# A read with a conversion or a scale. Neighbouring results share it, as they would a plain read.
THIN_STEPS: Final = 6
# So such a map is fused into a stencil, which reads each element up to this many times.
THIN_READS: Final = 128
# An operand of up to this much work, such as a transpose, is computed by each tile that reads it.
# That costs 3% of a large product, where a pass of its own can cost more than a skinny one.
TILE_OPERAND_STEPS: Final = 6
# Each cell of a row chooses among all its parts or updates, so one thread writes a row of more.
SPREAD_MOST_PARTS: Final = 16
# Inlining at several calls copies at most this many nodes to each.
INLINE_SHARED_NODES: Final = 200
# Inlining at the only call copies nothing, but C++ compilers are slow on very long functions.
INLINE_SINGLE_NODES: Final = 2000
# What leaves a map or a loop together, and how often in a row. Both keep compile time linear.
HOIST_MOST_NODES: Final = 100
HOIST_PASSES: Final = 4
# Between two maps a test of an extent hinders their schedules. The work that moves behind it must
# be over this many times the rest of an element.
HOIST_TESTED_SHARE: Final = 2
# A loop of updates becomes a map over its whole array only if it touches one cell in this many.
CELLS_PER_UPDATE: Final = 4
# And in another loop only if it is this long, since what lies round it then costs launches too.
NESTED_LAUNCH_STEPS: Final = 4 * LAUNCH_STEPS

# --- Rewrites that shape launches ---

# Up to this size, an index plus a size and a little more still fits an `i32`.
MODERATE_SIZE: Final = (1 << 30) - (1 << 20)
# A smaller array within a map stays in registers, and is no reason to split the map into stages.
STAGE_LEAST_BYTES: Final = 256
# A loop this long costs much more than storing its result, and has better schedules in a stage.
STAGE_LEAST_STEPS: Final = 64
# What stages may store beyond arrays of the sizes that the program has anyway: some GiB.
STAGE_MOST_ELEMENTS: Final = 1 << 30
# A longer body is not split, since each stage repeats what it needs of it.
STAGE_MOST_NODES: Final = 500
# An array up to this length, such as a point in space, is written out within a long fold.
VECTOR_LENGTH: Final = 4
# Passes over rows that become one. More would not fit a team's registers and shared memory.
ROW_MOST_PASSES: Final = 8
# How many nodes back an operator looks for another over the same extent, to share its kernel.
SIBLING_DISTANCE: Final = 32
# The bytes of an element of such a kernel, beyond which its registers cost more than they save.
SIBLING_BYTES: Final = 64

# --- Host code ---

# A graph of this many launches hides the cost of starting it, and is still quick to build.
REPLAY_LAUNCHES: Final = 48
# Fewer than this start sooner one by one.
REPLAY_LEAST_LAUNCHES: Final = 3
# The batches that a context remembers. Passes that all differ, such as by a counter, need several.
REPLAY_BATCHES: Final = 64
# A mirror moves this much at once: enough to hide a copy's latency, and little for one stray read.
MIRROR_PAGE_BYTES: Final = 1 << 18
# A run of serial nodes shares one launch up to this length, which bounds its parameters.
THREAD_RUN_NODES: Final = 100

# --- Threads, and pointwise maps ---

# Arrays that a thread keeps in registers or on its stack; the rest go to the arena.
LOCAL_ARRAY_BYTES: Final = 1024
# Threads that each need a frame of the arena are only as many as fill a GPU, or as fit these bytes.
FRAME_MOST_THREADS: Final = 1 << 18
FRAME_TOTAL_BYTES: Final = 1 << 30
# A loop that may never end looks at the trap record once in this many passes, as that is slow.
TRAP_POLL_PASSES: Final = 1024
# Up to this many results take little longer than a launch, however many threads idle beside them.
FEW_CELLS: Final = 1 << 16
# Enough warps to hide latency, and few enough that eight blocks share a multiprocessor.
BLOCK_THREADS: Final = 256
# Small blocks spread a few long threads evenly over the multiprocessors.
HEAVY_BLOCK_THREADS: Final = 64
# Told that so few are resident, ptxas spends registers freely to overlap a thread's steps.
HEAVY_RESIDENT_BLOCKS: Final = 4
# A loop of up to this many steps is written out, so that its indices are constants.
UNROLLED_STEPS: Final = 32
# An element with more fields than this is no one C++ value: nvcc takes minutes, or gives up.
MOST_FIELDS: Final = 64
# The most that a thread can load or store in one instruction, in bytes.
WIDEST_ACCESS: Final = 16
# What a thread loads ahead for a fold of its own. It holds twice this: half of 64 registers.
LOOKAHEAD_BYTES: Final = 64
# The same where registers are plenty, and nothing else hides the latency of memory.
HEAVY_LOOKAHEAD_BYTES: Final = 256
# A thread's run of elements stays within the instruction cache.
STRIP_STEPS: Final = 2048
# Neighbours of which a thread loads whole runs, to take them apart: more would cost registers.
MOST_INTERLEAVED: Final = 4
# Heavy elements are bound by instructions, so a thread's set-up is shared among this many runs.
HEAVY_STRIP_RUNS: Final = 2

# --- Short rows ---

# Fewer rows end sooner with a thread or a team each, straight from memory.
SHORT_LEAST_CELLS: Final = 1 << 14
# A table up to this size stays in the first cache, so it matters little where lanes read it.
SHORT_TABLE_BYTES: Final = 16384
# The short rows that a thread holds, read and written together. More would crowd its registers.
BUNDLE_BYTES: Final = 256
# Those that it writes pass through shared memory, where a block then needs 32 KiB.
BUNDLE_STORED_BYTES: Final = 128
# Small blocks, so that some compute while others wait for their shelves.
SHELF_THREADS: Final = 64
# The rows of a cell, read and written together. A block's then fit in 48 KiB. It bounds the arrays
# that a cell makes too, which have no frame, so it must not pass `LOCAL_ARRAY_BYTES`.
SHELF_BYTES: Final = 768
# Passes over a row are written out, and nvcc takes over ten seconds for a much longer tree.
SHELF_MOST_WIDTH: Final = 200
# Shorter rows share sectors, so lanes read them well enough from memory.
SHELF_LEAST_BYTES: Final = 32
# Rows of a multiple of this need gaps to start on different banks. Teams read them better.
SHELF_CROWDED_BYTES: Final = 32
# A cell is written out in full, and a longer one would be bound by fetching its instructions.
SHELF_STEPS: Final = 4096

# --- Convoys and rotas: a few long folds ---

# Fewer folds than this cannot keep memory busy by their own loads, so they travel in convoys.
CONVOY_MOST_CELLS: Final = 1 << 16
# A shorter fold ends before such schedules have got going, or loading far ahead has paid.
LONG_FOLD_STEPS: Final = 256
# With these, copying a pass takes no longer than folding one, and each scheduler has a warp.
CONVOY_SUPPLYING_WARPS: Final = 4
# A convoy's ring: what a multiprocessor needs in flight, and small enough that it can hold five.
CONVOY_SHARED_BYTES: Final = 45056
CONVOY_RESIDENT_BLOCKS: Final = 5
# With more folds than this, a thread for each keeps three schedulers in four busy, and is as fast.
ROTA_MOST_CELLS: Final = 12672
# A warp for each scheduler of a multiprocessor, so that they are loaded evenly.
ROTA_THREADS: Final = 128
ROTA_RESIDENT_BLOCKS: Final = 3
# How much longer a warp takes if no other fills its waits.
ROTA_IDLE_PERCENT: Final = 30
# A rota pays if what its lanes share out is this many times the work that they take in turn.
ROTA_AHEAD_SHARE: Final = 3
# What a turn costs beyond its steps and the shuffles of the state.
ROTA_TURN_STEPS: Final = 6
# So a turn has this many steps, if what they read and prepare fits in so many bytes of registers.
ROTA_STEPS: Final = 16
ROTA_HELD_BYTES: Final = 512

# --- Teams: operators within a map ---

# A shorter operator within a map is not worth sharing among threads.
TEAM_LEAST_EXTENT: Final = 8
# Teams grow until there are this many threads in all: two waves on the largest GPUs.
TEAM_FILL_THREADS: Final = 1 << 19
# A team that reads a row once: short-lived blocks keep the last wave short.
TEAM_ROW_THREADS: Final = 128
# Teams that store columns would spend registers on addresses, and leave too few loads in flight.
TEAM_COLUMN_BLOCKS: Final = 4
# A team that goes over a row twice is a whole block, so that few rows compete for the cache.
TEAM_MOST_THREADS: Final = 1024
# Elements of this much work are bound by it, so all lanes do best to read the same ones at once.
TEAM_BROADCAST_STEPS: Final = 16
# Each later block joins all of a cell's parts again, so they must be few.
TEAM_MOST_PARTS: Final = 1024
# Enough lanes to move a whole cache line at once, where more would only repeat each other's work.
TEAM_FEW_LANES: Final = 8
# What each thread holds of a row: half of the 64 registers that a block of 1024 allows.
TEAM_THREAD_BYTES: Final = 128
# Four wide loads in flight from each thread keep the memory bus full.
TEAM_MOST_SLOTS: Final = 4
# A row that is held and stored by a whole block ends 1 to 10% sooner with twice the threads.
TEAM_BLOCK_SLOTS: Final = 2
# That holds if the block then has this many warps.
TEAM_BLOCK_WARPS: Final = range(8, 17)
# A stream's length is only guessed, so small tiles waste the least.
TEAM_STREAM_SHARE: Final = 4
# A block joins each operator's results in shared memory, and this much of them fits in 48 KiB.
TEAM_JOINED_BYTES: Final = 40

# --- Patches: stencils and transposes ---

# Up to this extent most of a patch would be idle, so it takes a narrow shape.
PATCH_NARROW_EXTENT: Final = 16
# A read further than this from its result is not a neighbour's.
PATCH_MOST_SHIFT: Final = 1024
# Neighbours in a row may be this far apart. More would crowd the banks of shared memory.
PATCH_MOST_SCALE: Final = 8
# More reads than this, written out one by one, are no stencil, and would be slow to sort out.
PATCH_MOST_READS: Final = 512
# Results for each thread of a patch: as many as its windows leave room for.
PATCH_CELLS: Final = (16, 8, 4)
# Where sizes are known, a later shape is taken if it keeps this many times the threads busy.
PATCH_BETTER_BOX: Final = 1.25
# With no more than this share of them busy, a thread for each result is faster,
PATCH_LEAST_SHARE: Final = 0.25
# or than this for a transpose of small matrices, which the first cache holds anyway.
PATCH_LEAST_TURNED_SHARE: Final = 0.5
# How often a window's elements must be read. Those of a pooling are read once, and gain nothing.
PATCH_LEAST_REUSE: Final = 1.25
# A patch of a volume is no deeper, so that what the next layer of patches shares is still cached.
PATCH_LAYERS: Final = 8
# A thread's share of a window goes through its registers if it is no more than this.
PATCH_HELD_READS: Final = 24
# Rows this long make the halo's share of memory traffic small.
PATCH_COLUMNS: Final = 128
# Past this halo along rows, reuse in registers pays for turning the results in shared memory.
PATCH_LONG_HALO: Final = 8
# Within the 48 KiB that all GPUs have, and so four blocks on a multiprocessor of the largest.
PATCH_SHARED_BYTES: Final = 45056
# A lighter result is written out for all of a thread's cells, which then share what they read.
PATCH_UNROLLED_STEPS: Final = 1000
# Steps of a long fold that a thread's cells take in one pass: 4 KiB of instructions.
PATCH_PASS_STEPS: Final = 16
# A heavier step would not fit the instruction cache even so.
PATCH_STEP_STEPS: Final = 32
# Fewer results leave most of the GPU idle through all the stages of a fold, and get a thread each.
PATCH_LEAST_STAGED: Final = 1 << 16
# Taps that one filling of a window serves, if their number is not known: along a line,
PATCH_LINE_SPAN: Final = 256
# and in a plane, for the inner fold and for the one around it. More would not fit beside a patch.
PATCH_INNER_SPAN: Final = 32
PATCH_OUTER_SPAN: Final = 8
# Blocks that fill their windows again and again hide each other's waiting, with 48 registers each.
PATCH_RESIDENT_BLOCKS: Final = 5

# --- Bursts: several passes of a stencil ---

# The rim that a launch of several stencil passes spoils: a third of its work, and worth it.
BURST_HALO: Final = 8
# A stencil that reaches further would make too few passes within that rim.
BURST_MOST_REACH: Final = 2
# By the bytes of a cell: a window's columns and a thread's rows, which fill 32 KiB.
BURST_SHAPES: Final = {4: (128, 8), 8: (64, 4)}
# Empty cells of windows cost nothing while there is at most one window for each multiprocessor.
BURST_SPARE_CELLS: Final = 1 << 19

# --- Lines: one operator over a long array ---

# Larger tiles leave fewer subtrees for the one block that ends a reduction.
TREE_THREADS: Final = 512
# The runs that each thread has in flight, of all its arrays, which keep the memory bus full.
TREE_ROWS: Final = 8
# Narrow values make long runs. With no more elements than this, a small array still has many tiles.
TREE_THREAD_ELEMENTS: Final = 64
# It takes fewer and longer ones if their subtrees would need more registers and shuffles than this.
TREE_HELD_BYTES: Final = 128
# The one block that ends a reduction is as large as can be, to finish in one pass.
TREE_ROOT_THREADS: Final = 1024
# With this many reads that cannot be wide, as in a flattened stencil, lanes take single elements.
# Run-time sizes need more, since each element then has a division of its own.
TREE_NARROW_READS: Final = 3
TREE_NARROW_READS_AT_RUN_TIME: Final = 7
# A tile of a scan or a filter waits in shared memory. With this much, six share a multiprocessor.
SCAN_BYTES_PER_THREAD: Final = 256
# Few threads with many rows each: the six tiles then have registers enough, and fewer shuffles.
SCAN_THREADS: Final = 128
# A scan takes fewer rows if their code would be longer than this, and slow to fetch.
SCAN_UNROLLED_STEPS: Final = 2048
# Few large blocks of a scatter have few private slots to clear and to merge.
SCATTER_THREADS: Final = 1024
# The slots that such a block keeps when not all fit: more than are likely to be crowded.
SCATTER_ENTRIES: Final = 2048
# Elements for each thread of a sort by slot. A tile then has a few sectors for each digit.
PARTITION_ROWS: Final = 16
# What one thread joins of a slot's tree. Fewer would store more, and more would idle the GPU.
SLOT_TREE_LEAVES: Final = 64
# Each half of the buffer through which other threads feed a long fold.
RELAY_BYTES: Final = 16384
# An element of this many of the widest values, for each feeding thread, fills that half.
RELAY_MOST_VALUES: Final = 8
# Threads that mend a sort of floats: enough to fill the bus, yet quick to find nothing to do.
SORT_MENDERS: Final = 1 << 17

# --- Products on the tensor cores ---

# With fewer pairs than this, a matrix product is done sooner in software than its one tile starts.
MMA_LEAST_PRODUCTS: Final = 4096
# Work on each result of a product, such as a `tanh`, that its few warps do sooner than a pass.
MMA_EPILOGUE_STEPS: Final = 256
# Rows of tiles that run together, to form a squarish band whose factors stay in the cache.
MMA_BAND_TILES: Final = 8


# --- Tiles: folds and reductions that share operands ---


class Tile(NamedTuple):
    """Results in a block and in each of its threads, with times for one `fma` a step on an H200."""

    height: int
    width: int
    rows: int
    columns: int
    ahead: int  # steps in shared memory: the shorter a step, the more it takes to cover a load
    cycles: int  # for a step of each tile that a multiprocessor is given
    idle: int  # and for a step of them all


# Large tiles read least, small ones fill the GPU, and oblong ones suit few rows or columns. Of two
# with the same sides, the second is for larger states.
TILES: Final = (
    Tile(128, 128, 8, 8, ahead=32, cycles=176, idle=6),
    Tile(64, 256, 8, 8, ahead=32, cycles=194, idle=6),
    Tile(256, 64, 8, 8, ahead=32, cycles=194, idle=6),
    Tile(64, 64, 8, 4, ahead=64, cycles=52, idle=10),
    Tile(64, 64, 4, 4, ahead=64, cycles=62, idle=6),
    Tile(32, 128, 8, 4, ahead=64, cycles=58, idle=10),
    Tile(128, 32, 8, 4, ahead=64, cycles=60, idle=10),
    Tile(32, 32, 4, 2, ahead=128, cycles=22, idle=3),
    Tile(16, 64, 4, 2, ahead=128, cycles=23, idle=3),
    Tile(64, 16, 4, 2, ahead=128, cycles=28, idle=3),
    Tile(8, 64, 2, 2, ahead=128, cycles=18, idle=3),
    Tile(16, 16, 2, 2, ahead=128, cycles=9, idle=3),
)
# With run-time sizes each shape costs a kernel. One that wins only for lopsided sizes must take
# under this share of the others' cycles there.
TILE_LOPSIDED_SHARE: Final = 0.75
# Of an H100 or H200. Constant sizes choose their tile before the GPU is known.
MULTIPROCESSORS: Final = 132
# Below this, in either direction or in steps, most of the smallest tile would be idle.
TILE_LEAST_EXTENT: Final = 8
# This few still save reading the other operand again, if it has so many elements and steps.
TILE_THIN_EXTENT: Final = 3
TILE_THIN_OPERAND: Final = 1 << 20
TILE_THIN_STEPS: Final = 64
# Many matrices of fewer results than this leave most of the smallest tile idle.
TILE_LEAST_CELLS: Final = 64
# Merged axes cost more addressing, so they are taken only for this share of the cycles.
TILE_BETTER_PLANE: Final = 0.9
# Steps between barriers: 16 is 5% faster than 8, and 32 would overfill shared memory.
TILE_DEPTH: Final = 16
# A tree goes to its stack in memory once a pass, so 32 steps are 13% faster than 16.
TILE_TREE_DEPTH: Final = 32
# A pass is unrolled. It is made shallower past this much work, to stay in the instruction cache.
TILE_UNROLLED_STEPS: Final = 2048
# What precedes and follows the steps is unrolled for each cell too, and nvcc slows past this.
TILE_UNROLLED_OTHER_STEPS: Final = 8192
# With this many registers each, 16 warps share a multiprocessor, which hides a barrier.
TILE_REGISTERS: Final = 128
# What addresses and counters take of them.
TILE_SPARE_REGISTERS: Final = 32
# Beyond these, panels would not fit in shared memory, and the search for them is not linear.
TILE_MOST_ACCUMULATIONS: Final = 6
TILE_MOST_PANELS: Final = 16
# Blocks share out a few long reductions until there are this many partial results to fill the GPU,
TILE_PARTIAL_CELLS: Final = 1 << 20
# but each takes at least this many steps, to outweigh the launch that joins them.
TILE_LEAST_SPAN: Final = 512
# The same for a reduction along the rows of a product: some thousands of blocks, and a few MiB.
TILE_PARTIAL_ROWS: Final = 1 << 18
# A smaller product costs little to store, and then blocks can share out its long reductions.
TILE_LEAST_REDUCED_CELLS: Final = 1 << 16
# With fewer steps in all the cells of such a row, a thread goes through them sooner by itself.
TILE_LEAST_ROW_STEPS: Final = 1024
# The same if their number is known only at run time, so that the thread's loops are not unrolled.
TILE_LEAST_LOOPED_STEPS: Final = 192

# --- Crews: a block for each row ---

# A thread sorts, scatters or filters a row shorter than this faster than a warp does.
CREW_LEAST_EXTENT: Final = 32
# Elements of a row for each thread of its block. A sort's thread takes this many at once.
CREW_SHARE: Final = 8
# A shorter row that is only mapped, reduced or copied does better on a shelf or in a thread.
CREW_PLAIN_LEAST_EXTENT: Final = 128
# A warp that reduces takes several tiles, to make up for its shuffles and barriers.
CREW_TREE_SHARE: Final = 32
# More rows than this take turns, as starting a block costs more than a short row does.
CREW_MOST_BLOCKS: Final = 1 << 16
# So that several rows share a multiprocessor, and one's barriers hide behind another's work.
CREW_MOST_THREADS: Final = 512
# With what a kernel declares, this stays within the 64 KiB that every GPU can give a block.
CREW_SHARED_BYTES: Final = 49152
