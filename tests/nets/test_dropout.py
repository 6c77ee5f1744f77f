import pytest
import torch

from atari_cl.nets.dropout import ByteDropout


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("p", [0.25, 0.5])
def test_it_drops_that_share_and_scales_the_rest(p, dtype):
    torch.manual_seed(0)
    x = torch.full((333, 7, 19, 19), 3.0, dtype=dtype).to(memory_format=torch.channels_last)
    dropped = ByteDropout(p)(x)
    assert dropped.unique().tolist() == [0, 3 / (1 - p)]
    assert (dropped == 0).float().mean().item() == pytest.approx(p, abs=0.0015)
    assert dropped.stride() == x.stride()
    assert ByteDropout(p).eval()(x) is x
