import pytest


@pytest.fixture(autouse=True, scope="session")
def own_caches(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TERCET_LLM_CACHE", str(tmp_path_factory.mktemp("artifacts")))
        patch.setenv("TERCET_KERNEL_CACHE", str(tmp_path_factory.mktemp("kernels")))
        yield
