#include "base/system/file_passing.hpp"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

namespace railmpi {
namespace {

Fd file_of_size(off_t size) {
  Fd file = Fd::checked(memfd_create("test", 0), "create a file");
  EXPECT_EQ(ftruncate(file.get(), size), 0);
  return file;
}

TEST(FilePassing, TakesAFileOnlyFromOneWhoKnowsTheSecret) {
  FileReceiver receiver;
  const Secret secret = Secret::random();
  send_file(receiver.name(), file_of_size(1), Secret::random());
  send_file(receiver.name(), file_of_size(2), secret);
  EXPECT_EQ(lseek(std::move(receiver).receive(secret).get(), 0, SEEK_END), 2);
}

TEST(FilePassing, PassesAFileNeitherToNorFromAnotherUser) {
  constexpr uid_t kNobody = 65534;
  FileReceiver ours;
  if (geteuid() != 0 || seteuid(kNobody) != 0) GTEST_SKIP() << "a second user needs root";
  const FileReceiver theirs;
  ASSERT_EQ(seteuid(0), 0);
  const Secret secret = Secret::random();
  EXPECT_THROW(send_file(theirs.name(), file_of_size(1), secret), Error);

  // This caller says nothing, so a rank that listened to it would wait for ever.
  const Fd caller(socket(AF_UNIX, SOCK_SEQPACKET, 0));
  sockaddr_un address{};
  const socklen_t length = fill_address(address, ours.name());
  ASSERT_EQ(seteuid(kNobody), 0);
  EXPECT_EQ(connect(caller.get(), reinterpret_cast<const sockaddr*>(&address), length), 0);
  ASSERT_EQ(seteuid(0), 0);
  send_file(ours.name(), file_of_size(1), secret);
  EXPECT_TRUE(std::move(ours).receive(secret));
}

}  // namespace
}  // namespace railmpi
