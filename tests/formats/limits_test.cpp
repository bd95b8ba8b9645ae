// The limits of containers and callers, on control groups that are mocked as files.
#include <tbb/task_arena.h>

#include "host/support/buffer.h"
#include "host/support/control_groups.h"
#include "host/support/memory.h"
#include "host/support/parallel.h"
#include "tests/formats/scratch.h"

namespace lrgpu {
namespace {

class LimitsTest : public ScratchTest {
 protected:
  void mock(const std::string& path, const char* text) const {
    std::filesystem::create_directories((folder_ / path).parent_path());
    std::ofstream(folder_ / path) << text;
  }
  ControlGroups groups() const { return ControlGroups(folder_); }
};

TEST_F(LimitsTest, Version2) {
  mock("proc/self/cgroup", "0::/pod/job\n");
  mock("sys/fs/cgroup/pod/job/cpu.max", "max 100000\n");
  mock("sys/fs/cgroup/pod/job/memory.max", "max\n");
  EXPECT_FALSE(groups().cores() || groups().free_bytes());
  mock("sys/fs/cgroup/pod/cpu.max", "250000 100000\n");
  mock("sys/fs/cgroup/pod/memory.max", "9000\n");
  mock("sys/fs/cgroup/pod/memory.stat", "anon 1000\nfile 7000\nshmem 500\n");
  EXPECT_EQ(groups().cores(), 3);
  EXPECT_EQ(groups().free_bytes(), 7500);
  mock("sys/fs/cgroup/pod/memory.high", "8000\n");
  EXPECT_EQ(groups().free_bytes(), 6500);
}

// In a container, the group that /proc names is mounted as the root.
TEST_F(LimitsTest, Version1InAContainer) {
  mock("proc/self/cgroup", "5:memory:/docker/a\n4:cpu,cpuacct:/docker/a\n3:cpuset:/\n");
  mock("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  mock("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_FALSE(groups().cores());
  mock("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000\n");
  mock("sys/fs/cgroup/memory/memory.limit_in_bytes", "9000\n");
  mock("sys/fs/cgroup/memory/memory.stat", "shmem 1\ntotal_rss 1000\ntotal_shmem 500\n");
  EXPECT_EQ(groups().cores(), 2);
  EXPECT_EQ(groups().free_bytes(), 7500);
}

TEST_F(LimitsTest, AnArenaLimitsOnlyTheCallsWithinIt) {
  const int cores = thread_count(0);
  EXPECT_EQ(tbb::task_arena(1).execute([] { return thread_count(0); }), 1);
  EXPECT_EQ(thread_count(0), cores);
}

TEST_F(LimitsTest, AnArrayBeyondFreeMemoryIsRefusedBeforeItIsTouched) {
  EXPECT_TRUE(refuses("of memory is free", [] { Buffer<char>(free_host_bytes() + (1 << 30)); }));
}

}  // namespace
}  // namespace lrgpu
