#include "cc_ops/group/group.h"

#include "cc_ops/common/testing.h"

using namespace w2b;
using Values = std::vector<float>;

int main() {
  const Values rows = {1, 0, 0, 7, 2, 0, 0, 8, 9, 0, 0, 9};
  for (Isa isa : SupportedIsas()) {
    Values patches(2 * 2 * 4, 99), centres(2 * 3, 99);
    Group(rows.data(), 3, 4, 2, 2, patches.data(), centres.data(), isa);
    W2B_EXPECT((centres == Values{9, 0, 0, 1, 0, 0}));
    W2B_EXPECT((patches == Values{0, 0, 0, 9, -7, 0, 0, 8, 0, 0, 0, 7, 1, 0, 0, 8}));

    Group(rows.data(), 1, 4, 2, 2, patches.data(), centres.data(), isa);
    W2B_EXPECT((centres == Values{1, 0, 0, 0, 0, 0}));
    W2B_EXPECT((patches == Values{0, 0, 0, 7, 0, 0, 0, 7, 0, 0, 0, 0, 0, 0, 0, 0}));

    Group(nullptr, 0, 4, 2, 2, patches.data(), centres.data(), isa);
    W2B_EXPECT(centres == Values(6) && patches == Values(16));
  }
}
